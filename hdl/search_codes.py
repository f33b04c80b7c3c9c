"""The search core's memory: every code with its gain and base, going round at one a clock."""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from svmgate.hdl import costs
from svmgate.hdl.core import Family
from svmgate.hdl.costs import Cost
from svmgate.hdl.hadamard_rows import counter
from svmgate.hdl.pipeline import Pipeline, register, submodule
from svmgate.hdl.tables import Table
from svmgate.models.arrays import Array
from svmgate.models.evp.search import SearchMachine

# Depths that block RAM has by itself. At any other, synthesis puts a slow multiplexer behind it.
BANK_DEPTHS = (2048, 1024, 512)


class Passing(NamedTuple):
    """A code, and the other fields of the codes that are further down a lane.

    A score is `base - gain * distance`, which is at least 1. `wraps` marks the highest id.
    """

    code: Value
    gain: Value
    base: Value
    id: Value
    wraps: Value


class Codes:
    """`bits` holds each stored field as codes by bits, and `passing` carries them once they `go_round`."""

    def __init__(self, machine: SearchMachine) -> None:
        self.count, dimensions = len(machine.codes), machine.encoder.dimensions
        gains, offsets = machine.weights
        # No product is below minus the non-zeros, which leaves the score 0 to mean none.
        bases = offsets + gains * dimensions + 1 - (offsets - gains * machine.encoder.nonzeros).min()
        planes = np.unpackbits(machine.codes.view(np.uint8), axis=1, bitorder="little").reshape(
            self.count, 2, -1
        )
        self.bits = {
            "code": planes[:, :, :dimensions].reshape(self.count, -1),
            "gain": _bits(gains),
            "base": _bits(bases),
        }
        stored = (Signal(rows.shape[1], name=name) for name, rows in self.bits.items())
        self.passing = Passing(*stored, Signal(range(self.count), name="id"), Signal(name="wraps"))  # type: ignore[call-arg]

    def banks(self) -> list[range]:
        """The lines of each bank. A bank starts at a multiple of its depth."""
        banks, start = [], 0
        while left := self.count - start:
            depth = next(depth for depth in BANK_DEPTHS if left > depth - BANK_DEPTHS[-1])
            banks.append(range(start, start := start + min(depth, left)))
        return banks

    def cost(self, family: Family) -> Cost:
        lines, banks = np.hstack(list(self.bits.values())), self.banks()
        # ECP5 has a flip-flop beside every LUT, so there a bare register adds nothing to the count.
        registers = (len(banks) + (len(banks) > 1)) * (family == "ice40") + (len(banks) > 1) * -(
            -len(banks) // 4
        )
        tables = (costs.table(Table.fixed("codes", lines[bank.start : bank.stop]), family) for bank in banks)
        return sum(tables, Cost(registers * lines.shape[1] + 4 * self.count.bit_length()))

    def go_round(self, m: Module, delays: dict[str, int]) -> None:
        """Drive `passing`, each field `delays[name]` clocks after its code: a stored field is just turned."""
        lines = np.hstack([np.roll(rows, delays[name], axis=0) for name, rows in self.bits.items()])
        number, at_end = counter(m, self.count, Const(1), "number")
        pipe, outputs = Pipeline(m), []
        address = pipe.cut("address", number)
        for at, bank in enumerate(self.banks()):
            own = submodule(m, f"bank{at}")
            line = Cat(Table.fixed("codes", lines[bank.start : bank.stop]).read(own, address))
            inside = register(own, (number >= bank.start) & (number < bank.stop), "inside", 2)
            outputs.append(Mux(inside, line, 0) if len(bank) < self.count else line)
        pipe.advance()
        outputs = pipe.cut_all("bank_line", outputs)
        line = pipe.cut("line", reduce(or_, outputs)) if len(outputs) > 1 else outputs[0]
        passing = self.passing
        m.d.comb += [
            Cat(passing.code, passing.gain, passing.base).eq(line),
            passing.id.eq(register(m, number, "id", pipe.delay + delays["id"])),
            passing.wraps.eq(register(m, at_end, "wraps", pipe.delay + delays["wraps"])),
        ]


def _bits(values: Array) -> Array:
    return (values[:, None] >> np.arange(max(int(values.max()).bit_length(), 1)) & 1).astype(np.uint8)
