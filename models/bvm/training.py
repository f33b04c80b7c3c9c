"""Train a Bitvector Machine: choose the code, C and gamma, fit, prune and quantise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from svmgate.models.arrays import Array, Floats
from svmgate.models.bvm import fitting
from svmgate.models.bvm.binarizer import Binarizer, Code
from svmgate.models.bvm.codes import CodeSvm
from svmgate.models.bvm.machine import BitvectorMachine, BitvectorReference
from svmgate.models.model import Model
from svmgate.models.precision import FractionBits, ProductBits, probe_rows
from svmgate.models.problem import Problem
from svmgate.models.schema import Schema
from svmgate.models.settings import Count, Positive
from svmgate.models.tuning import at_most, climb

# Exact training grows faster than the square of the rows, so it takes a sample beyond this.
FIT_ROWS = 20_000
SEARCH_ROWS = 2500
PROBES = 4000
# No code is chosen that makes a vector longer than this, unless one bit a feature already does.
MAX_CHOSEN_BITS = 512
# What more bits must gain on validation rows to be worth their cells.
WORTHWHILE = 0.002
LADDER = (32, 128, 512, 2048)


@dataclass(frozen=True)
class Settings:
    """`bits` counts the bits for each feature, and `vectors` is the most support vectors to keep."""

    bits: Count | None = None
    code: Code | None = None
    C: Positive | None = None
    gamma: Positive | None = None
    vectors: Count | None = None
    fraction_bits: FractionBits | None = None
    product_bits: ProductBits | None = None


def fit(problem: Problem, settings: Settings) -> Model:
    return _Trainer(problem, settings).model(settings.vectors)


def ladder(problem: Problem, settings: Settings) -> Iterator[Model]:
    trainer = _Trainer(problem, settings)
    if settings.vectors is None:
        yield from (
            trainer.model(count) for count in LADDER if problem.classes <= count < len(trainer.svm.vectors)
        )
    yield trainer.model(settings.vectors)


class _Trainer:
    """The exact SVM, from which models of any number of vectors are made."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.schema = problem.schema()
        self.problem = at_most(problem, FIT_ROWS)
        self.levels = self.schema.levels(self.problem.table)
        bits, code, self.C, gamma = _choose(self.problem.sample(SEARCH_ROWS), self.schema, settings)
        self.settings = replace(settings, bits=bits, code=code, C=self.C, gamma=gamma)
        self.binarizer = Binarizer.fit(self.levels, bits, code)
        self.rows = self.binarizer.transform(self.levels)
        self.svm = fitting.fit_svm(self.rows, self.problem.y, self.C, gamma)

    def model(self, vectors: int | None) -> Model:
        problem, settings = self.problem, self.settings
        svm: CodeSvm = self.svm
        if vectors:
            svm = fitting.shrink(svm, self.rows, problem.y, vectors, self.C, _majority, problem.seed)
        probes = self.binarizer.transform(probe_rows(self.levels, PROBES, problem.seed))
        machine = fitting.quantise(svm, probes, settings.fraction_bits, settings.product_bits)
        multiplier = machine.weighted.multiplier
        widths = {"fraction_bits": multiplier.fraction_bits, "product_bits": multiplier.product_bits}
        return Model(
            self.schema,
            BitvectorMachine(self.binarizer, machine),
            problem.output,
            BitvectorReference(self.binarizer, svm),
            settings=vars(settings) | widths | {"vectors": vectors},
            notes={"vectors": len(svm.vectors), "unpruned_vectors": len(self.svm.vectors)},
        )


def _majority(means: Floats) -> Array:
    """Each bit by majority, which keeps a thermometer code legal."""
    return means > 0.5


def _choose(problem: Problem, schema: Schema, settings: Settings) -> tuple[int, Code, float, float]:
    """Bits, code, C and gamma: as set, or else by validation."""
    bits, code, C, gamma = settings.bits, settings.code, settings.C, settings.gamma
    if bits and C and gamma and (code or bits == 1):
        return bits, code or "thermometer", C, gamma
    levels = schema.levels(problem.table)

    @cache
    def tuned(bits: int, code: Code) -> tuple[float, float, float]:
        return fitting.tune(problem, Binarizer.fit(levels, bits, code).transform(levels), C, gamma)

    def widest(code: Code, sizes: tuple[int, ...]) -> tuple[int, Code]:
        limit = max(MAX_CHOSEN_BITS // levels.shape[1], 1)
        candidates = [bits] if bits else [size for size in sizes if size <= limit]
        return climb(candidates, lambda size: tuned(size, code)[2], WORTHWHILE, patience=2), code

    best = widest("binary", (1, 2, 3, 4)) if code == "binary" else widest("thermometer", (1, 3, 7, 15))
    # The binary code wins where neighbouring quantiles differ in class; it is tried at the same ranks.
    rival = bits or best[0].bit_length()
    if code is None and 1 < rival <= 6 and tuned(rival, "binary")[2] > tuned(*best)[2]:
        best = rival, "binary"
    return *best, *tuned(*best)[:2]
