"""Lines that have a row's length but are no rows, and the account of all that a log has lost."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmgate.base.arrays import Array, Ints
from svmgate.base.errors import BadInput
from svmgate.data.columns import MIN_MIXED_SHARE, Columns, spellings
from svmgate.data.grid import Lost, counted, shown, view
from svmgate.data.roles import names_source
from svmgate.models.words import clean, readings

log = logging.getLogger(__name__)

# A file may be damaged in this share of places. So many lines together, as of a boot banner, are one place.
MOST_PLACES, BANNER_LINES = 0.1, 30
MOST_LINES = 0.25
# A word is common on this many rows, and a piece of it is rare on a hundredth of its rows.
COMMON, RARE = 10, 0.01


def leave_out_damage(
    columns: Columns, used: Collection[int], classes: Collection[int], known: Collection[str] = ()
) -> list[str]:
    """Leave out the damaged rows, and say what is lost.

    The columns `classes` may mix words with numbers. A word that is `known` to a model is never a stray.
    """
    grid, lost = columns.grid, columns.grid.lost
    if lost is None:
        return []
    lines, damaged = columns.lines, np.zeros(columns.rows, dtype=bool)

    def lose(rows: Ints, at: int, cell: Callable[[int], str]) -> None:
        """`cell` describes what the column holds, by the place in `rows`."""
        new = np.flatnonzero(~damaged[rows])
        lost.add(lines[rows[new]], lambda n: f"has {cell(new[n])} in column {shown(grid.name(at))}")
        damaged[rows] = True

    def lose_words(rows: Ints, at: int, words: pa.Array, bad: Array) -> None:
        places = np.flatnonzero(bad)
        lose(rows[places], at, lambda n: shown(words[places[n]].as_py()))

    wordy = []
    for at in used:
        values, (rows, words) = columns.numbers(at)[0], columns.words(at)
        if at in classes or len(rows) >= MIN_MIXED_SHARE * (len(rows) + np.isfinite(values).sum()):
            wordy.append((at, rows, words))
        elif not (grid.names and names_source(grid.name(at))):
            # A number with another decimal mark is no damage, but a cause to stop.
            encoded = pc.dictionary_encode(words)
            junk = np.array([not readings(clean(word)) for word in encoded.dictionary.to_pylist()], bool)
            lose_words(rows, at, words, junk[view(encoded.indices)])
            lose(np.flatnonzero(np.isinf(values)), at, lambda _: "an infinite value")
    last = grid.width - 1 - bool(grid.label)
    for at, rows, words in wordy:
        if at == 0 and at not in classes:
            _check_front(words, grid.names is not None)
        if at in (0, last) and len(rows):
            among_numbers = 2 * len(rows) < np.isfinite(columns.numbers(at)[0]).sum()
            strays = _strays(words, at == last, bool(lost.lines) or (among_numbers and at in classes), known)
            if strays.sum() <= max(2, MOST_PLACES * (columns.rows if among_numbers else len(rows)) / 2):
                lose_words(rows, at, words, strays)
        if at == last:
            _check_spill(lost, words, columns.rows)
    for at, parts in lost.open_ends.items():
        rows = np.flatnonzero(np.isin(lines, np.concatenate(parts)))
        # In a whole file, or where they are common, these are missing values.
        opening = at == 0 and lines[rows].tolist() == [1]
        if at in used and (opening or (lost.lines and len(rows) <= max(3, RARE * len(lines)))):
            lose(rows, at, lambda _: "nothing")
    columns.leave_out(np.flatnonzero(damaged))
    return _account(columns, lost) if lost.lines else []


def _strays(words: pa.Array, last: bool, suspect: bool, known: Collection[str]) -> Array:
    """Which words at an end of the line are cut short, or run into something else.

    In a `suspect` column, so is any word that occurs once, or that ends in a message which cut others short.
    """
    if pc.count_distinct(words).as_py() > max(len(words) / 5, 20):
        return np.zeros(len(words), dtype=bool)
    spelled, codes = spellings(words)
    unknown = np.array([word not in known for word in spelled])
    spelled, counts = [word[:: 1 if last else -1] for word in spelled], np.bincount(codes)
    common = [(spelled[at], counts[at]) for at in np.argsort(-counts)[:100] if counts[at] >= COMMON]

    cuts = {own[:at] for own, _ in common for at in range(1, len(own))} if suspect else set()
    rare = [word for word, count in zip(spelled, counts, strict=True) if count <= RARE * len(words)]
    endings = Counter(word[at:] for word in rare for at in range(len(word) - 4) if word[:at] in cuts)
    messages = tuple(ending for ending, count in endings.items() if count > 1)
    spaced = any(" " in own for own, _ in common)

    def is_stray(word: str, count: int) -> bool:
        kin = (many for own, many in common if own != word and (own.startswith(word) or word.startswith(own)))
        phrase = last and " " in word and not spaced
        if count <= (suspect + phrase) or (word.endswith(messages) and count <= RARE * len(words)):
            return True
        return any(count <= max(1, RARE * many * suspect) for many in kin)

    return (unknown & list(map(is_stray, spelled, counts.tolist(), strict=True)))[codes]


def _check_front(words: pa.Array, named: bool) -> None:
    """A reading that shares its cell with a time stamp would be left out with it."""
    pattern = r"\d.*[>\]] *-?\d[\d.]*$" + r"|[^\w.:/-]-?\d+\.\d+$" * (not named)
    some = words[:200].filter(pc.match_substring_regex(words[:200], pattern))
    if pc.count_distinct(some).as_py() > max(len(words[:200]) / 2, 20):
        raise BadInput(
            f"its first column holds a stamp and a reading, as in {shown(some[0].as_py())};"
            " put a separator between them, take away any quotes, or use --drop"
        )


def _check_spill(lost: Lost, words: pa.Array, rows: int) -> None:
    """Lines that are too long in the same way hold a label with a separator in it, and no damage."""
    for word, count in lost.spilled.most_common(1):
        if count >= max(5, RARE * rows) and word not in pc.unique(words).to_pylist() and not readings(word):
            line, fault = next(iter(lost.first.items()))
            raise BadInput(
                f"line {line} {fault}, and {count:,} lines go on after {shown(word)};"
                " put quotes around a value that holds the separator"
            )


def _account(columns: Columns, lost: Lost) -> list[str]:
    lines = np.unique(lost.lines)
    total, broken = len(lines) + columns.rows, lines[~np.isin(lines, lost.headings)]
    runs = np.diff(np.flatnonzero(np.diff(broken, prepend=-1, append=-1) != 1))
    places = np.where(runs > BANNER_LINES, runs, 1).sum()
    faults = "; ".join(f"{columns.grid.line(line)} {fault}" for line, fault in lost.first.items())
    faults += "; ..." if len(lines) > len(lost.first) else ""
    if places > MOST_PLACES * total or len(broken) > MOST_LINES * total:
        raise BadInput(f"{len(lines):,} of its {total:,} lines are damaged, too many to leave out: {faults}")
    return [f"Left out {counted(len(lines), 'damaged line')} of {total:,}: {faults}.".replace("....", "...")]


def tell_damage(remarks: Iterable[str]) -> None:
    """Log what a reader has lost, where its other remarks are of no interest."""
    for remark in filter(is_about_damage, remarks):
        log.warning("%s", remark)


def is_about_damage(remark: str) -> bool:
    return "damaged line" in remark
