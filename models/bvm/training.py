"""Train a Bitvector Machine: choose the code, C and gamma, fit, prune and quantise."""

from dataclasses import dataclass, replace
from functools import cache

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.models.arithmetic.codes import CodeMachine, CodeSvm
from svmgate.models.bvm.binarizer import Code, QuantileCode
from svmgate.models.bvm.machine import BitvectorMachine, BitvectorReference
from svmgate.models.fitting import code_svm as fitting
from svmgate.models.fitting.code_trainer import CodeSettings, CodeTrainer
from svmgate.models.fitting.problem import Problem
from svmgate.models.fitting.tuning import climb
from svmgate.models.schema import Schema
from svmgate.models.settings import Count

# No code is chosen that makes a vector longer than this, unless one bit a feature already does.
MAX_CHOSEN_BITS = 512
# Nor one with more bits than this for each row: on so few rows, what it gained would be chance.
BITS_A_ROW = 2
# What more bits must gain on validation rows to be worth their cells.
WORTHWHILE = 0.002


@dataclass(frozen=True)
class Settings(CodeSettings):
    """`bits` counts the bits for each feature."""

    bits: Count | None = None
    code: Code | None = None


class Trainer(CodeTrainer):
    def choose(self, sample: Problem, settings: Settings) -> Settings:
        bits, code, C, gamma = _choose(sample, self.schema, settings)
        self.binarizer = QuantileCode.fit(self.levels, bits, code)
        return replace(settings, bits=bits, code=code, C=C, gamma=gamma)

    def encode(self, levels: Ints) -> Array:
        return self.binarizer.transform(levels)

    def snap(self, means: Floats) -> Array:
        """Each bit by majority. Rounding can break a tie unevenly, so the bits go through their rank."""
        return self.binarizer.expand(self.binarizer.rank(means > 0.5))

    def parts(self, machine: CodeMachine, svm: CodeSvm) -> tuple[BitvectorMachine, BitvectorReference]:
        ranks = self.binarizer.rank(machine.vectors.rows)
        return (
            BitvectorMachine(self.binarizer, ranks, machine.table, machine.weighted),
            BitvectorReference(self.binarizer, svm),
        )


def _choose(problem: Problem, schema: Schema, settings: Settings) -> tuple[int, Code, float, float]:
    """Bits, code, C and gamma: as set, or else by validation."""
    bits, code, C, gamma = settings.bits, settings.code, settings.C, settings.gamma
    if bits and C and gamma and (code or bits == 1):
        return bits, code or "thermometer", C, gamma
    levels = schema.levels(problem.table)

    @cache
    def tuned(bits: int, code: Code) -> tuple[float, float, float]:
        return fitting.tune(problem, QuantileCode.fit(levels, bits, code).transform(levels), C, gamma)

    def widest(code: Code, sizes: tuple[int, ...]) -> tuple[int, Code]:
        limit = max(min(MAX_CHOSEN_BITS, BITS_A_ROW * len(levels)) // levels.shape[1], 1)
        candidates = [bits] if bits else [size for size in sizes if size <= limit]
        return climb(candidates, lambda size: tuned(size, code)[2], WORTHWHILE, patience=2), code

    best = widest("binary", (1, 2, 3, 4)) if code == "binary" else widest("thermometer", (1, 3, 7, 15))
    # The binary code wins where neighbouring quantiles differ in class; it is tried at the same ranks.
    rival = bits or best[0].bit_length()
    if code is None and 1 < rival <= 6 and tuned(rival, "binary")[2] > tuned(*best)[2] + WORTHWHILE:
        best = rival, "binary"
    return *best, *tuned(*best)[:2]
