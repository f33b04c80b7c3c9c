"""Train engine `evp`: choose the encoder; the rest is the Bitvector Machine's training."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated

import msgspec

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.errors import BadInput
from svmgate.models.arithmetic.codes import CodeMachine, CodeSvm
from svmgate.models.arithmetic.projection import Rotation
from svmgate.models.evp.encoder import TernaryEncoder, default_nonzeros, nearest_vertices
from svmgate.models.evp.machine import EvpMachine, EvpReference
from svmgate.models.fitting import code_svm as fitting
from svmgate.models.fitting.code_trainer import CodeSettings, CodeTrainer
from svmgate.models.fitting.problem import Problem
from svmgate.models.fitting.scaling import SCALINGS, Scaling, unit_gains
from svmgate.models.fitting.tuning import climb
from svmgate.models.settings import Count

# What a rotation or a longer code must gain on validation rows to be worth its cells.
WORTHWHILE = 0.004
# A few features make too coarse a code, so they are also tried spread over this many dimensions.
SPREAD_DIMENSIONS = (64, 128)


@dataclass(frozen=True)
class Settings(CodeSettings):
    """`dimensions` is the least length of a rotated code."""

    scaling: Scaling | None = None
    rotate: bool | None = None
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=1 << 14)] | None = None
    nonzeros: Count | None = None


class Trainer(CodeTrainer):
    def choose(self, sample: Problem, settings: Settings) -> Settings:
        levels, rotations = self.schema.levels(sample.table), self._rotations(settings)

        @cache
        def encoder(scaling: Scaling, rotation: Rotation) -> TernaryEncoder:
            nonzeros = settings.nonzeros or default_nonzeros(rotation.outputs)
            gains, origin = unit_gains(self.levels, self.schema, scaling), self.levels.mean(axis=0)
            return TernaryEncoder.fit(levels, gains, origin, rotation, nonzeros)

        @cache
        def tuned(scaling: Scaling, rotation: Rotation) -> tuple[float, float, float]:
            return fitting.tune(sample, encoder(scaling, rotation).encode(levels), settings.C, settings.gamma)

        scalings = [settings.scaling] if settings.scaling else SCALINGS
        scaling = climb(scalings, lambda scaling: tuned(scaling, rotations[0])[2], WORTHWHILE / 2, patience=2)
        rotation = climb(rotations, lambda rotation: tuned(scaling, rotation)[2], WORTHWHILE)
        self.encoder = encoder(scaling, rotation)
        C, gamma = (
            (settings.C, settings.gamma) if settings.C and settings.gamma else tuned(scaling, rotation)[:2]
        )
        rotate = rotation.block > 1
        sizes = {"dimensions": rotation.outputs if rotate else None, "nonzeros": self.encoder.nonzeros}
        return replace(settings, scaling=scaling, rotate=rotate, C=C, gamma=gamma, **sizes)

    def encode(self, levels: Ints) -> Array:
        return self.encoder.encode(levels)

    def snap(self, means: Floats) -> Array:
        return nearest_vertices(means, self.encoder.nonzeros)

    def parts(self, machine: CodeMachine, svm: CodeSvm) -> tuple[EvpMachine, EvpReference]:
        return EvpMachine(self.encoder, machine), EvpReference(self.encoder, svm)

    def _rotations(self, settings: Settings) -> list[Rotation]:
        """The rotations that the settings allow, the cheapest first."""
        features = len(self.schema.features)
        if settings.rotate is False and settings.dimensions:
            raise BadInput("dimensions is the length of a rotated code, so it cannot go with rotate=false")
        rotations = [] if settings.rotate or settings.dimensions else [Rotation.none(features)]
        if settings.rotate is not False:
            sizes = (
                [settings.dimensions] if settings.dimensions else SPREAD_DIMENSIONS[: 1 + (features <= 32)]
            )
            rotations += [Rotation.filling_words(features, self.problem.seed, size) for size in sizes]
        if (settings.nonzeros or 0) > rotations[-1].outputs:
            raise BadInput(
                f"nonzeros is at most the code's {rotations[-1].outputs} dimensions; got {settings.nonzeros}"
            )
        return [rotation for rotation in rotations if rotation.outputs >= (settings.nonzeros or 0)]
