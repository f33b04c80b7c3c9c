"""Find the narrowest machine that answers as a floating-point SVM does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmgate.base.arrays import Array, Floats, map_rows
from svmgate.base.errors import BadInput
from svmgate.models.arithmetic.multiplier import Multiplier
from svmgate.models.decide import VOTES
from svmgate.models.fitting.precision import probe_rows, recalls
from svmgate.models.lns.kernel.machine import KernelMachine
from svmgate.models.lns.kernel.ties import clear_of
from svmgate.models.lns.linear import LinearMachine
from svmgate.models.model import Model, Output
from svmgate.models.reference import KernelReference, LinearReference, Svm
from svmgate.models.schema import Schema

LINEAR_FRACTION_BITS = (3, 4, 5, 6, 7, 8, 9, 10)
KERNEL_FRACTION_BITS = (*LINEAR_FRACTION_BITS, 12, 14, 16, 18, 20, 22)
WIDEST_PRODUCT = 31
# Products that one pass over the probes may take, and the bounds on the number of probes.
PROBE_WORK = 200_000_000
FEWEST_PROBES, MOST_PROBES = 1500, 20_000
# Cells that the probes may hold, whatever the bounds above.
PROBE_CELLS = 1 << 22
# A probe's noise, as a share of the middle half of each column.
NOISE = 0.1
# Rows on which a machine's biases are trimmed, and rows checked between two chances to give up.
TRIM_ROWS = 256
BATCH_ROWS = 500


def make_probes(rows: Floats, svm: Svm, answers: Array, seed: int) -> Floats:
    """Rows like unseen ones, as many as the model's size allows.

    Half are mixed from rows with the same class in `answers`, and half from any two.
    """
    work = svm.expansion.weights.size + (svm.vectors.size if isinstance(svm, KernelReference) else 0)
    count = int(np.clip(PROBE_WORK // work, FEWEST_PROBES, MOST_PROBES))
    half = max(min(count, PROBE_CELLS // rows.shape[1]) // 2, 1)
    within = probe_rows(rows, half, seed, None if answers.dtype.kind == "f" else answers)
    probes = np.stack([within, probe_rows(rows, half, seed + 1)], axis=1).reshape(2 * half, -1)
    # Without noise, a model that one column dominates would be probed only at that column's given values.
    noise = np.ptp(np.quantile(rows, [0.25, 0.75], axis=0), axis=0) * NOISE
    probes = probes + np.random.default_rng(seed).normal(0, noise, probes.shape)
    probes = np.clip(probes, rows.min(axis=0), rows.max(axis=0))
    return np.where((rows == np.rint(rows)).all(axis=0), np.rint(probes), probes)


def probe_agreement(agreement: float, rows: int) -> float:
    """What probes must reach for unseen rows to reach `agreement`. Few rows say little, so need more."""
    return 1 - (1 - agreement) * float(np.clip(rows / 7000, 0.05, 1))


@dataclass(frozen=True, eq=False)
class Check:
    """Rows, the float model's answers, and the agreement wanted: overall and within each class.

    For values, agreement is 1 less the RMS error as a share of their range.
    """

    real: Floats
    expected: Array
    overall: float
    each_class: float = 0.0

    @property
    def _span(self) -> float:
        return max(float(np.ptp(self.expected)), float(np.abs(self.expected).max()) * 1e-9) or 1.0

    def agreement(self, got: Array) -> tuple[float, float]:
        """Overall, and in the class that agrees least."""
        if self.expected.dtype.kind != "f":
            return float(np.mean(got == self.expected)), float(recalls(self.expected, got).min())
        closeness = max(1 - math.sqrt(np.mean((got - self.expected) ** 2)) / self._span, 0)
        return closeness, closeness

    def meets(self, got: Array) -> bool:
        overall, least = self.agreement(got)
        return overall >= self.overall and least >= self.each_class

    def within_reach(self, best: Array) -> Check:
        """The same check, eased where even the answers `best` leave too little of its allowance."""
        overall, least = self.agreement(best)
        slack = (1 - self.overall) / 2
        return replace(
            self, overall=min(self.overall, overall - slack), each_class=min(self.each_class, least - slack)
        )

    def passes(self, predict: Callable[[Floats], Array]) -> bool:
        """Whether `predict` meets the check. The rows not yet reached count as right."""
        got = self.expected.copy()
        batch = max(BATCH_ROWS, len(got) // 16)
        for start in range(0, len(got), batch):
            got[start : start + batch] = predict(self.real[start : start + batch])
            if not self.meets(got):
                return False
        return True


def probe_check(reference: Svm, schema: Schema, probes: Floats, agreement: float, margin: float) -> Check:
    """The check on probes. Those that rounding the inputs gets wrong are not held against a format."""
    check = Check(probes, reference.predict(probes), margin, 1 - 4 * (1 - agreement))
    return check.within_reach(reference.predict(schema.quantise(probes).astype(np.float64)))


@dataclass(frozen=True, eq=False)
class Quantiser:
    """Makes models of `reference`, with their biases trimmed on the rows `trim`.

    `ties` are rows that must keep their answer although their sum is all but 0.
    """

    reference: Svm
    schema: Schema
    output: Output
    trim: Floats
    ties: Floats | None = None

    def model(self, multiplier: Multiplier) -> Model:
        machine, output = self._machine(self.reference, multiplier), self.output
        if self.ties is not None and len(self.ties):
            machine = self._machine(clear_of(self.ties, self.reference, self.schema, machine), multiplier)
        if output.task == "regression":
            output = replace(output, offset=0.0, step=machine.weighted.step)
        settings = {"fraction_bits": multiplier.fraction_bits, "product_bits": multiplier.product_bits}
        return Model(self.schema, machine, output, self.reference, settings=settings)

    def narrowest(
        self,
        checks: list[Check],
        fraction_bits: int | None = None,
        product_bits: int | None = None,
        at_any_cost: bool = False,
    ) -> Model:
        """The narrowest model that passes `checks`, or failing that the widest. Given widths stay.

        A linear model that needs more bits than its own core has gets them only `at_any_cost`.
        """

        def first_passing(multipliers: list[Multiplier]) -> Model | None:
            models = map(self.model, multipliers)
            return next((m for m in models if all(c.passes(partial(answers, m)) for c in checks)), None)

        linear = isinstance(self.reference, LinearReference)
        narrow = linear and not (at_any_cost and self.reference.expansion.rule not in VOTES)
        ladder = (
            [fraction_bits] if fraction_bits else LINEAR_FRACTION_BITS if narrow else KERNEL_FRACTION_BITS
        )
        wide = [Multiplier(bits, product_bits or WIDEST_PRODUCT) for bits in ladder]
        model = first_passing(wide)
        if model is None or product_bits:
            return model or self.model(wide[-1])
        bits = model.settings["fraction_bits"]
        # Odd widths, as 15 and 31 are the last before a logarithm grows by a bit.
        return first_passing([Multiplier(bits, p) for p in range(bits + 4 | 1, WIDEST_PRODUCT, 2)]) or model

    def _machine(self, reference: Svm, multiplier: Multiplier) -> LinearMachine | KernelMachine:
        if isinstance(reference, LinearReference):
            if multiplier.fraction_bits <= LINEAR_FRACTION_BITS[-1]:
                return LinearMachine.quantise(reference, self.schema, multiplier, self.trim)
            reference = _as_kernel(reference)
        return KernelMachine.quantise(reference, self.schema, multiplier, self.trim[:TRIM_ROWS])


def _as_kernel(line: LinearReference) -> KernelReference:
    """The same function as a polynomial of degree 1 with a vector for each sum, whose core can be wider."""
    weights, rule = line.expansion.weights, line.expansion.rule
    if rule in VOTES:
        raise BadInput(f"a linear model that votes takes at most {LINEAR_FRACTION_BITS[-1]} fraction bits")
    expansion = replace(line.expansion, weights=np.eye(weights.shape[1]))
    return KernelReference(line.centre, np.ones(len(weights)), weights.T, expansion, 1.0, "poly", degree=1)


def answers(model: Model, real: Floats) -> Array:
    """The machine's answers in the terms of its reference: class indices, or values."""
    got = map_rows(lambda rows: model.machine.predict(model.schema.quantise(rows)), real, BATCH_ROWS // 2)
    return model.output.decode(got) if model.output.task == "regression" else got
