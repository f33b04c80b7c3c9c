"""Choose a front end, and the variations to train it with, on recordings that its classifier never saw."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from svmgate.base.arrays import Array, Ints, rms, thread_count
from svmgate.models.fitting.channels import fit_bounds, fit_scales
from svmgate.models.fitting.precision import merit
from svmgate.models.fitting.problem import Problem
from svmgate.models.folded import ENGINE as FOLDED
from svmgate.models.frontend import filters
from svmgate.models.frontend.features import FEATURE_BITS, FrontEnd, Heard
from svmgate.models.frontend.windows import Windows
from svmgate.models.schema import Schema
from svmgate.models.table import Table
from svmgate.recordings import Recording
from svmgate.scoring.windows import window_targets
from svmgate.selection.candidates import Job, one_thread
from svmgate.selection.goal import Goal
from svmgate.selection.signals.excerpts import Variation, Varied, varied, with_gain

log = logging.getLogger(__name__)

# Varied copies bring the windows up to this many, in the search and for the model.
SEARCH_ROWS, FINAL_ROWS, MOST_COPIES = 9_000, 30_000, 10
# Folds are scored until this many windows have been, as they are and at a lower gain.
VALIDATION_WINDOWS, LOWER_GAIN = 2500, 0.9
MOST_FEATURES = 640
# What a change must gain.
WORTHWHILE = 0.002
# The guard takes the least of these margins that calls no more than this share of validation unknown.
MARGINS, UNKNOWN_SHARE = (3, 4, 6, 8, 12, 16, 24, 32), 0.004
# Copies by number: the excerpts as they are, at the lower gain, and from then on varied.
CLEAN, QUIETER = 0, 1


class Recipe(NamedTuple):
    """`bank` is the count of bands and their `q`, and `lowest` the last one's share of the rate."""

    frames: int = 1
    relative: bool = False
    statistics: int = 0
    bank: tuple[int, int] = (12, 2)
    lowest: float = 0.02
    variation: Variation = Variation(0.25)
    vectors: int = 32


# Each setting is tried in turn, with the others as they then stand.
CHOICES: Sequence[tuple[str, Sequence[Any]]] = (
    ("frames", (4, 16)),
    ("relative", (True,)),
    ("statistics", (1, 3)),
    ("bank", ((6, 1), (16, 3), (24, 3), (3, 1))),
    ("lowest", (0.005, 0.0013)),
    ("frames", (2, 8, 32)),
    ("variation", (Variation(), Variation(0.25, 0.1), Variation(0.25, 0.1, 0.1))),
    ("vectors", (0, 16, 64)),
)


class Rows(NamedTuple):
    """Windows as they are heard, with each one's target and the number of its excerpt."""

    heard: Heard
    y: Array
    source: Ints


@dataclass(frozen=True)
class Plan:
    """A front end, the table of its features, and the settings of the `folded` model that judged it."""

    front: FrontEnd
    problem: Problem
    settings: dict[str, Any]
    notes: dict[str, Any]


class Designer:
    """`listed` has a row for each of the `excerpts`, whose `levels` are in the fields of `schema`."""

    def __init__(
        self, excerpts: list[Recording], levels: list[Array], listed: Problem, schema: Schema,
        windows: Windows, rate: float | None, goal: Goal,
    ) -> None:  # fmt: skip
        self.excerpts, self.levels, self.listed, self.schema = excerpts, levels, listed, schema
        self.windows, self.rate, self.goal, self.task = windows, rate, goal, listed.output.task
        counts = np.array([windows.count(len(own)) for own in levels])
        self.count, folds = int(counts.sum()), listed.partition(5)
        before = np.cumsum([0, *(counts[valid].sum() for _, valid in folds)])
        self.folds = [fold for fold, done in zip(folds, before, strict=False) if done < VALIDATION_WINDOWS]
        self._varied, self._rows = (
            lru_cache(2 * MOST_COPIES)(self._vary),
            lru_cache(3 * MOST_COPIES)(self._hear),
        )

    def plan(self) -> Plan:
        best = Recipe(lowest=max(Recipe().lowest, min(1 / self.windows.length, 0.1)))
        if self.task == "anomaly":
            # Nothing says what an anomaly is like, so the front end hears as much as it usually can.
            return self._plan(best._replace(statistics=1, variation=Variation(0.15)), None)
        log.info("Choosing the front end")
        judge = cache(self._judge)
        with one_thread(), ThreadPoolExecutor(thread_count()) as self._pool:
            for name, values in CHOICES:
                if judge(best) < 1 - WORTHWHILE:
                    others = [best._replace(**{name: value}) for value in values]
                    other = max(others, key=judge)
                    best = other if judge(other) > judge(best) + WORTHWHILE else best
        return self._plan(best, judge(best))

    def _plan(self, recipe: Recipe, merit: float | None) -> Plan:
        rows = self._training(recipe, FINAL_ROWS)
        signs, probes = rows.heard.signs, self._copies(recipe, [CLEAN, QUIETER])

        def unknown_share(margin: int) -> float:
            flags = []
            for fit, valid in self.folds:
                guard = replace(front, bounds=fit_bounds(signs[np.isin(rows.source, fit)], margin))
                flags.append(guard.unknown(probes.heard)[np.isin(probes.source, valid)])
            return float(np.concatenate(flags).mean())

        front = self._scaled(recipe, rows)
        margin = next((margin for margin in MARGINS if unknown_share(margin) <= UNKNOWN_SHARE), MARGINS[-1])
        front = replace(front, bounds=fit_bounds(signs, margin))
        notes = {"variation": recipe.variation._asdict(), "margin": margin, "windows": self.count}
        notes["validation"] = merit if merit is not None and np.isfinite(merit) else None
        return Plan(front, self._problem(front, rows), self._settings(recipe, front), notes)

    def _judge(self, recipe: Recipe) -> float:
        """The merit on validation. A design that misses the goal has less than any other, by how far."""
        if not (front := self._front(recipe)) or recipe.lowest < min(0.5 / self.windows.length, 0.1):
            return -np.inf
        if front.features > MOST_FEATURES and recipe.frames > 1:
            return -np.inf
        rows, probes = self._training(recipe, SEARCH_ROWS), self._copies(recipe, [CLEAN, QUIETER])
        front = self._scaled(recipe, rows)
        problem, features = self._problem(front, rows), front.levels(probes.heard)
        job = Job(
            FOLDED,
            self._settings(recipe, front) | {"noise": 0.2 if self.task == "classification" else 0.05},
            {"lanes": 1},
        )
        models = list(
            self._pool.map(
                lambda fold: job.prepare(problem.take(np.flatnonzero(np.isin(rows.source, fold[0]))))(None),
                self.folds,
            )
        )
        design = self.goal.design(replace(models[0], front=front))
        if not self.goal.admits(design):
            return -1e9 * max(design.load, (self.goal.min_rate or 0) / design.rate)
        sides = [np.isin(probes.source, valid) for _, valid in self.folds]
        expected = np.concatenate([probes.y[side] for side in sides])
        got = np.concatenate(
            [
                (model.predict if self.task == "regression" else model.answers)(features[side])
                for model, side in zip(models, sides, strict=True)
            ]
        )
        result = (
            1 - rms(got - expected) / (probes.y.std() or 1)
            if self.task == "regression"
            else merit(expected, got)
        )
        log.debug("%s: %.4f", recipe, result)
        return result

    def _settings(self, recipe: Recipe, front: FrontEnd) -> dict[str, Any]:
        """Many weights are made narrow, since block RAM is what a small chip runs out of."""
        many = front.features * recipe.vectors > 4000
        return {
            "vectors": recipe.vectors,
            "weight_bits": (4 if many else 8) + 4 * (self.task == "regression"),
        }

    def _front(self, recipe: Recipe) -> FrontEnd | None:
        """With no scales or bounds yet."""
        if not (windows := Windows.cut(self.windows.length, self.windows.hop, recipe.frames)):
            return None
        channels, bands = len(self.schema.columns), filters.bank(*recipe.bank, recipe.lowest)
        scales = np.ones((channels, recipe.statistics, 2), np.int64)
        bounds = np.zeros((channels, len(bands) + filters.OTHER_SLOTS + filters.TOTAL, 2), np.int64)
        return FrontEnd(self.schema, self.rate, windows, bands, recipe.relative, scales, bounds)

    def _scaled(self, recipe: Recipe, rows: Rows) -> FrontEnd:
        front = self._front(recipe)
        assert front
        return replace(
            front, scales=fit_scales(rows.heard, recipe.statistics), bounds=fit_bounds(rows.heard.signs, 0)
        )

    def _problem(self, front: FrontEnd, rows: Rows) -> Problem:
        table = Table(front.levels(rows.heard).astype(float), front.names)
        return replace(
            self.listed.take(rows.source), table=table, y=rows.y, formats={"*": f"u{FEATURE_BITS}"}
        )

    def _training(self, recipe: Recipe, wanted: int) -> Rows:
        count = int(np.clip(wanted // self.count - 1, 1, MOST_COPIES * wanted // FINAL_ROWS))
        return self._copies(recipe, [CLEAN, *range(QUIETER + 1, QUIETER + 1 + count)])

    def _copies(self, recipe: Recipe, numbers: list[int]) -> Rows:
        heard = Recipe(recipe.frames, bank=recipe.bank, lowest=recipe.lowest)
        parts = [self._rows(heard, recipe.variation if n > QUIETER else None, n) for n in numbers]
        sums, signs, y, source = map(
            np.concatenate, zip(*((*part.heard, *part[1:]) for part in parts), strict=True)
        )
        return Rows(Heard(sums, signs), y, source)

    def _vary(self, variation: Variation | None, number: int) -> list[Varied]:
        if variation:
            return list(varied(self.schema, self.levels, self.windows, variation, [self.listed.seed, number]))
        return [
            Varied(with_gain(self.schema, own, LOWER_GAIN) if number == QUIETER else own)
            for own in self.levels
        ]

    def _hear(self, recipe: Recipe, variation: Variation | None, number: int) -> Rows:
        front = self._front(recipe)
        assert front
        copies = self._varied(variation, number)
        heard, counts = (
            front.hear_all(copy.levels for copy in copies),
            [self.windows.count(len(copy.levels)) for copy in copies],
        )
        source = np.repeat(np.arange(len(copies)), counts)
        y = self.listed.y[source]
        if any(one.targets is not None for one in self.excerpts):
            parts = zip(self.excerpts, copies, counts, strict=True)
            y = np.concatenate(
                [window_targets(one, self.windows, count, *copy[1:]) for one, copy, count in parts]
            )
        known = ~np.isnan(y)
        return Rows(Heard(heard.sums[known], heard.signs[known]), y[known], source[known])
