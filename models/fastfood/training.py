"""Train engine `fastfood`: choose the kernel's width, fit a linear SVM on the features, and quantise."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Annotated

import msgspec
import numpy as np

from svmgate.models.arrays import Ints
from svmgate.models.expansion import decide
from svmgate.models.fastfood.hadamard import next_power_of_two, random_signs
from svmgate.models.fastfood.hinge import fit_hinge
from svmgate.models.fastfood.machine import TABLE_BITS, FastfoodMachine, FastfoodReference, Phases
from svmgate.models.fastfood.projection import SCALINGS, Rotation, Scaler, Scaling, unit_gains
from svmgate.models.model import Model
from svmgate.models.multiplier import Multiplier
from svmgate.models.precision import (
    TRAINING_AGREEMENT,
    FractionBits,
    ProductBits,
    merit,
    narrowest,
    probe_rows,
)
from svmgate.models.problem import Problem
from svmgate.models.settings import Positive
from svmgate.models.tuning import at_most, climb, cross_validate
from svmgate.models.weighted import WeightedSum

LADDER = (64, 128, 256, 512, 1024)
# What twice the features must gain on validation rows to be worth their memory and time.
WORTHWHILE = 0.002
MIN_BLOCK = 16
# The least number of steps in a typical feature's standard deviation, as it enters the transform.
RESOLUTION = 32
FIT_ROWS, FIT_ITERATIONS = 30_000, 80
SEARCH_ROWS, SEARCH_ITERATIONS, SEARCH_FEATURES = 3000, 25, 256
PROBES = 4000


@dataclass(frozen=True)
class Settings:
    """`features` counts the cosines, rounded up to whole blocks; `rounds` the transforms in a block."""

    features: Annotated[int, msgspec.Meta(ge=1, le=8192)] | None = None
    rounds: Annotated[int, msgspec.Meta(ge=1, le=3)] = 2
    scaling: Scaling | None = None
    C: Positive | None = None
    gamma: Annotated[float, msgspec.Meta(ge=1e-9, le=1e6)] | None = None
    fraction_bits: FractionBits | None = None
    product_bits: ProductBits | None = None


def fit(problem: Problem, settings: Settings) -> Model:
    trainer = _Trainer(problem, settings)
    return trainer.model(climb(trainer.sizes[len(trainer.sizes) > 2 :], trainer.validate, WORTHWHILE))


def ladder(problem: Problem, settings: Settings) -> Iterator[Model]:
    trainer = _Trainer(problem, settings)
    yield from map(trainer.model, trainer.sizes)


class _Trainer:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.schema, self.given = problem.schema(), settings
        self.problem = at_most(problem, max(FIT_ROWS, 20 * problem.classes))
        self.levels = self.schema.levels(self.problem.table)
        self.sample = self.problem.sample(max(SEARCH_ROWS, 10 * problem.classes))
        self.block = max(next_power_of_two(len(self.schema.features)), MIN_BLOCK)
        wanted = [settings.features] if settings.features else LADDER
        self.sizes = sorted({-(-size // self.block) * self.block for size in wanted})
        self.origin = self.levels.mean(axis=0)
        self.gains = cache(lambda scaling: unit_gains(self.levels, self.schema, scaling))
        self.tuned = cache(self._tune)

    def validate(self, features: int) -> float:
        return self._score(self.problem, self.levels, self._settings(features))

    def model(self, features: int) -> Model:
        settings, problem = self._settings(features), self.problem
        phases = self._phases(settings)
        expansion = fit_hinge(phases.features(self.levels), problem.y, settings.C, FIT_ITERATIONS)
        reference = FastfoodReference(phases, expansion)
        indices = phases.indices(probe_rows(self.levels, PROBES, problem.seed, problem.y))
        # No multiplier can undo the rounding of the phases, so it is judged on rounded ones.
        sums = expansion.sums(phases.table[indices])
        expected = decide(sums, expansion.rule)

        def build(multiplier: Multiplier) -> FastfoodMachine:
            machine = FastfoodMachine(phases, WeightedSum.quantise(expansion, multiplier))
            return replace(
                machine, weighted=machine.weighted.recentre(machine.operands(indices[:256]), sums[:256])
            )

        machine, _ = narrowest(
            build,
            lambda machine: merit(expected, machine.weighted.predict(machine.operands(indices))),
            TRAINING_AGREEMENT,
            settings.fraction_bits,
            settings.product_bits,
        )
        resolved = vars(settings) | asdict(machine.weighted.multiplier)
        return Model(self.schema, machine, problem.output, reference, settings=resolved)

    def _settings(self, features: int) -> Settings:
        return replace(self.tuned(min(features, max(SEARCH_FEATURES, self.block))), features=features)

    def _tune(self, features: int) -> Settings:
        """The scaling, gamma and C in turn: each as set, or else by validation."""
        given, levels = self.given, self.schema.levels(self.sample.table)
        score = cache(lambda settings: self._score(self.sample, levels, settings))
        # Scaled features have a mean variance of 1, so squared distances are about twice their number.
        gammas = [
            float(f"{scale / levels.shape[1]:.3g}") for scale in (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8)
        ]
        best = replace(given, features=features, C=given.C or 10.0, gamma=given.gamma or gammas[2])
        for name, values in (("scaling", SCALINGS), ("gamma", gammas), ("C", (1.0, 10.0, 100.0))):
            if getattr(given, name) is None:
                best = climb([replace(best, **{name: value}) for value in values], score, 0.0005, patience=2)
        return best

    def _score(self, problem: Problem, levels: Ints, settings: Settings) -> float:
        features = self._phases(settings).features(levels)

        def predict(fit: Ints, valid: Ints) -> Ints:
            return fit_hinge(features[fit], problem.y[fit], settings.C, SEARCH_ITERATIONS).predict(
                features[valid]
            )

        return cross_validate(problem, predict)

    def _phases(self, settings: Settings) -> Phases:
        signs = random_signs(np.random.default_rng(self.problem.seed), settings.features, settings.rounds)
        rotation = Rotation(self.levels.shape[1], self.block, self.block, np.ascontiguousarray(signs.T))
        # A frequency's entries must have the variance 2 gamma; each later round multiplies it by the block.
        turns = math.sqrt(2 * settings.gamma / self.block ** (settings.rounds - 1)) / (2 * math.pi)
        bits = max(math.ceil(math.log2(RESOLUTION / turns)), TABLE_BITS)
        return Phases(
            Scaler.nearest(self.gains(settings.scaling) * turns * 2**bits, self.origin), rotation, bits
        )
