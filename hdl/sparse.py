"""The sparse engine's core: a LUT network, vote counters and a knock-out, one row every clock."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Signal, Value, unsigned

from svmgate.hdl.core import Core, Estimate, Family
from svmgate.models.model import Model
from svmgate.models.packing import Packing
from svmgate.models.sparse.circuit import Section, circuit
from svmgate.models.sparse.machine import SparseMachine


class SparseCore(Core):
    """Takes a row in one beat and answers `latency` clocks later.

    The handshake is one clock enable: the whole pipeline stands still while an answer waits.
    """

    def __init__(self, model: Model) -> None:
        assert isinstance(model.machine, SparseMachine)
        self._taps = model.machine.taps.tolist()
        self._circuit = circuit(model.machine)
        self.latency = self._circuit.latency
        super().__init__(
            Packing(model.schema, per_beat=len(model.schema.features)),
            unsigned(max(len(self._circuit.decision.outputs), 1)),
            interval=1,
            patience=self.latency + 1,
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        valid = Signal(self.latency)
        m.d.comb += [self.o.valid.eq(valid[-1]), self.i.ready.eq(self.o.ready | ~self.o.valid)]
        with m.If(self.i.ready):
            m.d.sync += valid.eq(Cat(self.i.valid, valid))
        taps = [self._level_bit(feature, bit) for feature, bit in self._taps]
        votes = _lay_out(m, self._circuit.network, taps, self.i.ready, "vector")
        answer = _lay_out(m, self._circuit.decision, votes, self.i.ready, "decide")
        m.d.comb += [self.o.payload.data.eq(Cat(answer)), self.o.payload.last.eq(1)]
        return m

    def _level_bit(self, index: int, bit: int) -> Value:
        feature = self.packing.schema.features[index]
        wire = self.i.payload.data[self.packing.place(index)[1] + bit]
        return ~wire if feature.signed and bit == feature.width - 1 else wire


def _lay_out(m: Module, section: Section, inputs: Sequence[Value], enable: Value, name: str) -> list[Value]:
    """Add a section's LUTs and registers to `m`, and return its outputs."""
    given = dict(zip(section.inputs, inputs, strict=True))
    inverted = {output >> 1: output & 1 for output in section.outputs}
    copies: dict[tuple[int, int], Value] = {(0, section.stages): Const(0, 1)}
    for signal, stage in section.stage.items():
        if signal in given:
            value = given[signal]
        else:
            sources, table = section.luts[signal]
            value = Signal(name=f"{name}_{signal}", attrs=ATTRS)
            m.d.comb += value.eq(_table(table, [copies[source, stage] for source in sources]))
        copies[signal, stage] = value
        for later in range(stage + 1, section.last[signal] + 1):
            copies[signal, later] = Signal(name=f"{name}_{signal}_stage{later}", reset_less=True)
            with m.If(enable):
                m.d.sync += copies[signal, later].eq(copies[signal, later - 1])
    return [copies[output >> 1, section.stages] ^ (output & 1) for output in section.outputs]


ATTRS: dict[str, int] = {}


def _table(table: int, address: Sequence[Value]) -> Value:
    return Const(table, 1 << len(address)).bit_select(Cat(address), 1)


def build(model: Model) -> Core:
    return SparseCore(model)


def estimate(model: Model, family: Family = "ice40") -> Estimate:
    assert isinstance(model.machine, SparseMachine)
    return Estimate(circuit(model.machine).cells, brams=0, dsps=0, interval=1)
