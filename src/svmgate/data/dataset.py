"""Rows as a file gave them: features, labels, and an account of what was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmgate.models.arrays import Array, Ints
from svmgate.models.model import Label
from svmgate.models.table import Table

TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class Dataset:
    """`y` holds labels as the file spells them, or floats for regression; None without a label column.

    Rows with the same number in `groups` belong on one side of a split. `summary` holds JSON values;
    a model keeps it as `notes["data"]` to recognise later files of the same layout.
    """

    table: Table
    y: Array | None = None
    label: str | None = None
    groups: Ints | None = None
    summary: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def describe(self) -> list[str]:
        """What was read, as lines for the terminal."""
        return describe(self.summary)


def describe(summary: dict[str, Any]) -> list[str]:
    """A data set's summary in words. `repr` keeps control characters in names off the terminal."""
    line = f"Read {summary['rows']:,} rows and {summary['features']:,} features"
    if summary.get("classes"):
        line += f" in {summary['classes']} classes"
    if summary.get("label") is not None:
        line += f"; the label is column {summary['label']!r}"
    lines = [line + "."]
    lines += [f"Left out column {name!r}: {reason}." for name, reason in summary.get("left_out", {}).items()]
    lines += summary.get("remarks", [])
    split = summary.get("split")
    if split and split["kind"] != "shuffled":
        lines.append(f"Scores use held-back {split['kind']}: {split['reason']}.")
    return lines


def label_indices(y: Array, labels: Sequence[Label]) -> Ints:
    """Each label's index in a model's `labels`, or -1.

    The same spelling wins. Failing that, "+1", "1.0" and "True" are the one label whose value is 1.
    """
    exact = {str(label): index for index, label in enumerate(labels)}
    meanings = [_meaning(str(label)) for label in labels]

    def find(word: str) -> int:
        if word in exact:
            return exact[word]
        return meanings.index(_meaning(word)) if meanings.count(_meaning(word)) == 1 else -1

    words, cells = np.unique(np.asarray(y).astype(str), return_inverse=True)
    return np.array([find(word) for word in words.tolist()], dtype=np.int64)[cells]


def _meaning(word: str) -> float | str:
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return TRUTH.get(word.strip().lower(), word.strip())
