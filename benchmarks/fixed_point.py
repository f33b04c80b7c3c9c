"""The LNS paper's baseline: a linear classifier in fixed point, with the framing of the `lns` cores."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from amaranth.hdl import Cat, Const, Value, unsigned

from svmgate.base.arrays import Ints
from svmgate.hdl.lns.serial import SerialCore
from svmgate.hdl.parts.pipeline import Pipeline
from svmgate.hdl.parts.tables import Lookup, Tables
from svmgate.models.decide import Rule
from svmgate.models.machine import Machine
from svmgate.models.model import Model
from svmgate.models.reference import LinearReference


@dataclass(frozen=True, eq=False)
class FixedMachine(Machine):
    """Features and weights of `bits` bits. A product keeps its top `bits` bits, and the sum is exact."""

    kind: ClassVar[str] = "fixed"

    bits: int
    weights: Ints
    bias: int = 0
    rule: Rule = "sign"

    def scores(self, levels: Ints) -> Ints:
        words = levels - (1 << self.bits - 1)
        return (words * self.weights >> self.bits - 1).sum(axis=1, keepdims=True) + self.bias


def fixed_point(lns: Model, bits: int, X: Any) -> Model:
    """The float model of `lns`, which takes LNS words, in fixed point.

    Features keep their centring, and the rows `X` fill the word. The largest weight fills it too, and
    the bias makes up for the products' rounding on those rows.
    """
    assert isinstance(lns.reference, LinearReference)
    real, top = lns.schema.real(X), 1 << bits - 1
    unit = np.abs(real).max() / top
    features = tuple(replace(f, width=bits, signed=True, step=f.step * unit) for f in lns.schema.features)
    schema = replace(lns.schema, features=features, log_format=None)
    weights = lns.reference.expansion.weights[:, 0]
    scale = (top - 1) / np.abs(weights).max()
    machine = FixedMachine(bits, np.rint(weights * scale).astype(np.int64))
    exact = lns.reference.expansion.sums(real - lns.reference.centre)[:, 0] * scale / unit / top
    bias = round(np.median(exact - machine.scores(schema.levels(X))[:, 0]))
    return Model(schema, replace(machine, bias=bias), lns.output)


class FixedCore(SerialCore):
    """One multiply-accumulate a clock, with a register on each side of the multiplier."""

    def __init__(self, model: Model) -> None:
        assert isinstance(model.machine, FixedMachine)
        self.machine = model.machine
        super().__init__(model, unsigned(1), "sign", None, Tables(writable=False))

    def encode(self, pipe: Pipeline, beat: Any) -> Value:
        return pipe.cut("word", Cat(beat.levels[0][:-1], ~beat.levels[0][-1]).as_signed())

    def accumulate(self, pipe: Pipeline, feature: Value, position: Value) -> list[Value]:
        machine = self.machine
        (weight,) = Lookup.fixed("weights", machine.weights).read(pipe.m, position)
        product = pipe.cut("product", (feature * weight).shift_right(machine.bits - 1)[: machine.bits])
        width = (int(np.abs(machine.weights).sum()) + abs(machine.bias) + 1).bit_length() + 1
        bias = Const(machine.bias - 1)
        return [
            self.running_sum(pipe, bias, lambda total: total + product.as_signed(), width, "sum").as_signed()
        ]
