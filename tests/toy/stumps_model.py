"""The model side of a toy engine: each of a few thresholds votes for a class."""

from dataclasses import dataclass

import numpy as np

from svmgate.base.arrays import Ints
from svmgate.models.engine import Engine
from svmgate.models.machine import Machine
from svmgate.models.model import Model

ENGINE = Engine(
    "stumps",
    training=__name__,
    machines={"stumps": (f"{__name__}:StumpMachine", "stumps_core:StumpCore")},
    steps=("thresholds", "none", "vote counters"),
    size="stumps",
    sizes=(2, 4),
)


@dataclass(frozen=True, eq=False)
class StumpMachine(Machine):
    """A row of `stumps` is a feature, a threshold, and the classes voted for below it and from it up."""

    kind, engine = "stumps", ENGINE

    classes: int
    stumps: Ints

    def scores(self, levels):
        features, thresholds, below, above = self.stumps.T
        votes = np.where(levels[:, features] >= thresholds, above, below)
        return (votes[:, :, None] == np.arange(self.classes)).sum(axis=1)


@dataclass(frozen=True)
class Settings:
    stumps: int | None = None


class Trainer:
    def __init__(self, problem, settings):
        self.problem, self.schema, ranked = problem, problem.schema(), []
        self.sizes = [settings.stumps] if settings.stumps else ENGINE.sizes
        for feature, levels in enumerate(self.schema.levels(problem.table).T):
            for threshold in np.unique(levels)[1:]:
                sides = [np.bincount(problem.y[(levels >= threshold) == side]) for side in (False, True)]
                ranked.append((sum(map(max, sides)), feature, threshold, *map(np.argmax, sides)))
        self.stumps = np.array(sorted(ranked, reverse=True))[:, 1:]

    def fit(self, size):
        machine = StumpMachine(self.problem.classes, self.stumps[: size or 1])
        return Model(self.schema, machine, self.problem.output, settings={"stumps": size or 1})

    def ladder(self):
        return map(self.fit, self.sizes)
