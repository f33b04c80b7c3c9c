"""Labels and groups from the paths of files, or from a file that lists the labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from svmgate.base.errors import BadInput
from svmgate.data.columns import Columns
from svmgate.data.formats.edge_impulse import LABELS_FILE, exported_labels
from svmgate.data.formats.readers import open_grid, reading
from svmgate.data.grid import counted, listed, shown
from svmgate.data.labels import names_label, spaced
from svmgate.data.sources.apart import label_lines, without_heading
from svmgate.models.words import clean, label_indices, number

# More files than this, each with a number and a class of its own, are named but not labelled.
MAX_NUMBERED_CLASSES = 20
_SIDE = re.compile(r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval")
_SOURCE = re.compile(
    r"(subject|subj|participant|person|patient|speaker|user|volunteer|session|day|take|trial|batch|fold"
    r"|device|id|rec|recording|log|run|sample|file|data|test|exp|experiment|clip|[sp]) ?\d+"
    r"|20\d\d ?\d\d ?\d\d.*"
)
_NORMAL = re.compile(r"normal|ok|good|healthy")
_NUMBER = re.compile(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Naming:
    """Each file's label and where they are from, or else the `problem`.

    Labels that are `settled` are surely meant as such, as a subfolder's name is and a file's need not be.
    """

    labels: list[str | None]
    source: str = ""
    settled: bool = False
    problem: str | None = None


@dataclass(frozen=True)
class Asked:
    """The task, the `label` column that the user named, and a trained model's `classes`."""

    task: str
    label: str | int | None
    needs_labels: bool
    classes: Sequence[object] = ()


def full_names(base: Path, files: list[Path]) -> list[str]:
    """With the folder's own name, which tells train/1.wav from test/1.wav."""
    return [f"{base.resolve().name}/{file.relative_to(base).as_posix()}" for file in files]


def path_groups(names: list[str], pattern: str) -> list[str]:
    """The match in each path: that of the pattern's brackets, if it has any."""
    try:
        matches = [re.search(pattern, name) for name in names]
    except re.error as error:
        raise BadInput(f"--group {shown(pattern)} is not a regular expression: {error}") from error
    groups = [match and ("/".join(filter(None, match.groups())) or match[0]) for match in matches]
    if not all(groups):
        name = next(name for name, group in zip(names, groups, strict=True) if not group)
        raise BadInput(f"--group {shown(pattern)} matches nothing in the path {name}")
    return [group for group in groups if group]


def path_labels(root: Path, names: list[str], groups: list[str] | None, wanted: Asked) -> Naming:
    if (root / LABELS_FILE).is_file():
        return listed_labels(root / LABELS_FILE, full_names(root, [root / name for name in names]), wanted)
    paths = [PurePosixPath(clean(name)) for name in names]
    nothing: list[str | None] = [None] * len(paths)
    stems = [path.name.split(".")[0] for path in paths]
    if wanted.task == "regression":
        stems = [re.sub(r"(?i)(\.[a-z]\w*)+$", "", path.name) for path in paths]
    folders = [path.parts[:-1] for path in paths]
    # A file above the subfolders is labelled by its own name.
    levels = [
        [(parts[: depth + 1] or (stem,))[-1] for parts, stem in zip(folders, stems, strict=True)]
        for depth in range(max(map(len, folders)))
    ]
    if wanted.classes and wanted.task == "classification":
        home = clean((root if root.is_dir() else root.parent).absolute().name)
        choices = [*levels, stems, [_unnumbered(stem) for stem in stems], [home] * len(paths)]
        shares = [(label_indices(np.array(words), wanted.classes) >= 0).mean() for words in choices]
        best = choices[int(np.argmax(shares))]
        return Naming(list(best), "paths", best in levels) if max(shares) else Naming(nothing)

    def labels(words: list[str]) -> bool:
        spelled = set(map(spaced, words))
        if all(map(_SIDE.fullmatch, spelled)) or all(map(_SOURCE.fullmatch, spelled)):
            return False
        return len(spelled) > 1 or not wanted.needs_labels

    if groups:
        levels = [words for words in levels if not all(map(_overlap, words, groups, strict=True))]
    by_name = Naming(list(stems), "files' names") if wanted.task == "regression" else _by_name(stems)
    found = [words for words in levels if labels(words)]
    # Folders such as device1 and device2 are the classes after all, where the files have only numbers.
    numbered = wanted.task == "classification" and (by_name.problem or all(map(str.isdecimal, stems)))
    if numbered and not found and (varied := [words for words in levels if len(set(words)) > 1]):
        return Naming(list(varied[0]), "subfolders' names")
    if found:
        found = [words for words in found if len(set(words)) > 1] or found[-1:]
        # Folders within a class's folder have names of their own, and those across classes repeat.
        if len(found) > 1 and len(set(zip(*found[:2], strict=True))) > len(set(found[1])):
            first, second = (listed(sorted(set(words)), 3) for words in found[:2])
            problem = f"the labels could be {first} or {second}; match the others with --group"
            return Naming(nothing, problem=problem)
        naming = Naming(list(found[0]), "subfolders' names", settled=True)
    elif wanted.task == "anomaly" and not any(_NORMAL.fullmatch(spaced(_unnumbered(s))) for s in stems):
        return Naming(nothing)
    else:
        naming = by_name
    return _amounts(naming, names) if wanted.task == "regression" else naming


def check_sides(root: Path, names: list[str]) -> None:
    """Training on a folder that holds its own test set would spoil that set."""
    sides = sorted({name.split("/")[0] for name in names if "/" in name})
    sides = [side for side in sides if _SIDE.fullmatch(side.lower())]
    train = [side for side in sides if side.lower().startswith("train")]
    if train and (others := [side for side in sides if side not in train]):
        raise BadInput(
            f"{root} holds the folders {listed(sides)}; give {root / train[0]} to train on,"
            f" and {root / others[0]} with --test"
        )


def _overlap(folder: str, group: str) -> bool:
    return group.strip("/") in folder


def _unnumbered(stem: str) -> str:
    return re.sub(r"[-_ ]*\(?\d+\)?$", "", stem)


def _by_name(stems: list[str]) -> Naming:
    takes = defaultdict[str, list[int]](list)
    for stem in set(stems):
        takes[_unnumbered(stem)] += map(int, re.findall(r"(\d+)\)?$", stem))
    # walk_1, walk_2, run_1 and run_2 are two classes, but ball_007 and ball_014 are no count.
    runs = [sorted(numbers) for numbers in (*takes.values(), [n for own in takes.values() for n in own])]
    counts = [bool(run) and run == list(range(run[0], run[0] + len(run))) for run in runs]
    if 1 < len(takes) < len(set(stems)) and all(takes) and all(runs) and (all(counts[:-1]) or counts[-1]):
        return Naming(list(map(_unnumbered, stems)), "files' names, without their numbers")
    numbered = len(set(stems)) == len(stems) > MAX_NUMBERED_CLASSES and all(map(_NUMBER.search, stems))
    if numbered or all(_SOURCE.fullmatch(spaced(stem)) for stem in stems):
        problem = f"each of its files would be a class of its own, as in {listed(stems, 3)}"
        return Naming([None] * len(stems), problem=problem)
    return Naming(list(stems), "files' names")


def _amounts(naming: Naming, names: list[str]) -> Naming:
    """The one number in each label, as in 1.5 or 1200rpm. A further part after a dot counts the takes."""
    amounts: list[str | None] = []
    for label, name in zip(naming.labels, names, strict=True):
        word = re.sub(r"(\d\.\d+[^\d.]*|\d[^\d.]+)\.\d+$", r"\1", label or "")
        if len(found := _NUMBER.findall(word)) != 1 or _SOURCE.fullmatch(spaced(word)):
            return Naming([None] * len(names), problem=f"the path {name} does not name one number to predict")
        amounts += found
    if all(re.fullmatch(r"\d+", str(amount)) for amount in amounts) and str(amounts[0]).startswith("0"):
        first = int(str(amounts[0]))
        if amounts == [f"{first + at:0{max(len(str(amounts[0])), 2)}}" for at in range(len(amounts))]:
            return Naming([None] * len(names), problem=f"names such as {names[0]} only count the files")
    return Naming(amounts, naming.source, naming.settled)


def listed_labels(path: Path, paths: list[str], wanted: Asked, others: Sequence[str] = ()) -> Naming:
    """Labels from a table of files and their labels, or from a line for each file, in their order.

    Each of the `paths` begins with the folder that was given. What is said of the `others` is not of these.
    """
    names = list(map(_inner, paths))
    with reading(path):
        if path.suffix == ".labels":
            known = exported_labels(path, wanted.needs_labels)
            rows, words = _rows(list(known), paths), list(known.values())
            labels = [words[rows[name][0]] if name in rows else None for name in paths]
        elif labels := _lines(path, list(others) or paths):
            labels = [None] * len(paths) if others else labels
        else:
            labels = _listing(path, paths, wanted, others)
        if wanted.task == "regression":
            for at, label in enumerate(labels):
                if label and ((value := number(label)) is None or not np.isfinite(value)):
                    raise BadInput(f"the label {shown(label)} of {names[at]} is not a number")
                labels[at] = label and repr(value)
    return Naming(labels, f"file {path.name}", settled=True)


def _lines(path: Path, names: list[str]) -> list[str | None]:
    """The labels, if the file has nothing else."""
    if not (lines := label_lines(path)):
        return []
    fronts = [line.split(" ")[0] for line in lines]
    if fronts != lines and len(_rows(fronts, names)) == len(names):
        return []
    lines = without_heading(lines, len(names))
    if len(lines) != len(names):
        raise BadInput(f"it has {counted(len(lines), 'label')} for {counted(len(names), 'file')}")
    return [line or None for line in lines]


def _listing(path: Path, names: list[str], wanted: Asked, others: Sequence[str]) -> list[str | None]:
    grid = open_grid(path)
    every = range(grid.width)
    columns = Columns(grid, spelled=every)
    # Among words alone, a first row may be taken for a header.
    table = [[*(grid.names or ())[at : at + 1], *columns.as_words(at, ()).spelled().tolist()] for at in every]
    rows = [_rows(cells, [*names, *others]) for cells in table]
    key = max(every, key=lambda at: len(rows[at]))
    if grid.width < 2 or not rows[key]:
        raise BadInput(
            f"it must have a column of files, such as {_inner(names[0])}, and a column of their labels"
        )
    at = max(set(every) - {key}, key=lambda at: (names_label(grid.name(at)), at))
    at = at if wanted.label is None else grid.find(wanted.label, "to take as the label")
    labels, taken = [], {row for name in others for row in rows[key].get(name, ())}
    for name in names:
        found = {table[at][row] for row in rows[key].get(name, ()) if row not in taken} - {""}
        if len(found) > 1 or (not found and wanted.needs_labels):
            raise BadInput(f"it has {counted(len(found), 'label')} for {_inner(name)}, and must have one")
        labels.append(next(iter(found), None))
    return labels


def _rows(cells: list[str], names: list[str]) -> dict[str, list[int]]:
    """The rows that name each file: by its path, with more or fewer folders, with or without its ending."""
    whole, tails = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for row, cell in enumerate(cells):
        whole[_tails(cell)[0]].append(row)
        for tail in _tails(cell):
            tails[tail].append(row)
    found = {}
    for name in names:
        own = _tails(name)
        own += [str(PurePosixPath(tail).with_suffix("")) for tail in own]
        choices = [tails.get(own[0]), whole.get(own[1]), tails.get(own[1]), *map(whole.get, own)]
        if rows := next(filter(None, choices), None):
            found[name] = rows
    return found


def _inner(path: str) -> str:
    return path.partition("/")[2]


def _tails(path: str) -> list[str]:
    parts = clean(path).replace("\\", "/").split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]
