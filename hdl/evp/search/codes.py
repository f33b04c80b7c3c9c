"""The search core's memory: every code with its gain and base, going round at one a clock."""

from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal, Value

from svmgate.hdl.parts.pipeline import Pipeline, register, ring
from svmgate.hdl.parts.tables import Lookup, bits_of, shape_of
from svmgate.models.evp.search.machine import SearchMachine


class Passing(NamedTuple):
    """A code, and the other fields of the codes that are further down a lane.

    A score is `base - gain * distance`, which is at least 1. `wraps` marks the highest id.
    """

    code: Value
    gain: Value
    base: Value
    id: Value
    wraps: Value


class CodeMemory:
    """`bits` holds each stored field as codes by bits, and `passing` carries them once they `go_round`."""

    def __init__(self, machine: SearchMachine) -> None:
        self.count, dimensions = len(machine.codes), machine.encoder.dimensions
        gains, offsets = machine.weights
        # No product is below minus the non-zeros, which leaves the score 0 to mean none.
        self.lift = 1 - int((offsets - gains * machine.encoder.nonzeros).min())
        bases = offsets + gains * dimensions + self.lift
        self.bits = {"code": machine.planes().reshape(self.count, -1)}
        for name, values in {"gain": gains, "base": bases}.items():
            self.bits[name] = bits_of(values[:, None], shape_of(values).width)
        code, gain, base = (Signal(rows.shape[1], name=name) for name, rows in self.bits.items())
        self.passing = Passing(code, gain, base, Signal(range(self.count), name="id"), Signal(name="wraps"))

    def table(self, delays: dict[str, int]) -> Lookup:
        """A line a code. The lines go round, so turning a field's column is all it takes to delay it."""
        turned = [np.roll(rows, delays.get(name, 0), axis=0) for name, rows in self.bits.items()]
        return Lookup.fixed("codes", np.hstack(turned))

    def go_round(self, m: Module, delays: dict[str, int]) -> None:
        """Drive `passing`, with each field `delays[name]` clocks after its code."""
        number, at_end = ring(m, Const(1), self.count, "number")
        pipe = Pipeline(m)
        line = Cat(self.table(delays).stream(pipe, number))
        passing = self.passing
        m.d.comb += [
            Cat(passing.code, passing.gain, passing.base).eq(line),
            passing.id.eq(register(m, number, "id", pipe.delay + delays["id"])),
            passing.wraps.eq(register(m, at_end, "wraps", pipe.delay + delays["wraps"])),
        ]
