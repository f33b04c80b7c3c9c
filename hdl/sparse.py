"""The sparse engine's core: a LUT network, vote counters and a knock-out, one row every clock."""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Signal, Value

from svmgate.hdl.core import Core, Estimate, Family, class_index
from svmgate.hdl.pipeline import apart, submodule, wire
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
        super().__init__(
            Packing(model.schema, per_beat=len(model.schema.features)),
            class_index(model.machine.classes),
            interval=1,
            patience=self._circuit.latency + 1,
        )
        self.latency, self.bits_read = self._circuit.latency, len(self._taps)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        valid = Signal(self.latency)
        m.d.comb += [self.o.valid.eq(valid[-1]), self.i.ready.eq(self.o.ready | ~self.o.valid)]
        with m.If(self.i.ready):
            m.d.sync += valid.eq(Cat(self.i.valid, valid))
        taps = [self._level_bit(m, feature, bit) for feature, bit in self._taps]
        votes = _lay_out(submodule(m, "kernel"), self._circuit.network, taps, self.i.ready, "vector")
        answer = _lay_out(submodule(m, "decide"), self._circuit.decision, votes, self.i.ready, "decide")
        m.d.comb += [self.o.payload.data.eq(Cat(answer)), self.o.payload.last.eq(1)]
        return m

    def _level_bit(self, m: Module, index: int, bit: int) -> Value:
        feature = self.packing.schema.features[index]
        # A wire of its own, or each layer would take the whole row as a port and keep its registers alive.
        tap = wire(m, self.i.payload.data[self.packing.place(index)[1] + bit], f"feature{index}_bit{bit}")
        return _flip(tap, feature.signed and bit == feature.width - 1)


def _lay_out(m: Module, section: Section, inputs: Sequence[Value], enable: Value, name: str) -> list[Value]:
    """Add a section's LUTs and registers to `m`, and return its outputs."""
    given = dict(zip(section.inputs, inputs, strict=True))
    # An output's inversion is stored in its registers, where the LUT before them does it for nothing.
    inverted = dict(divmod(output, 2) for output in section.outputs)
    # Left to mix the layers, synthesis maps them to about a tenth more LUTs than were trained.
    layers = {level: apart(m, f"{name}_layer{level}") for level in sorted(set(section.level.values()) - {0})}
    values: dict[tuple[int, int], Value] = {(0, section.stages): Const(0, 1)}
    for signal, stage in section.stage.items():
        invert = inverted.get(signal, 0)
        if signal in given:
            stored = _flip(given[signal], invert)
        else:
            sources, table = section.luts[signal]
            entries = 1 << len(sources)
            contents = Const(table ^ invert * (2**entries - 1), entries)
            stored = Signal(name=f"{name}_{signal}")
            address = Cat(values[source, stage] for source in sources)
            layers[section.level[signal]].d.comb += stored.eq(contents.bit_select(address, 1))
        values[signal, stage] = given[signal] if signal in given else _flip(stored, invert)
        for later in range(stage + 1, section.last[signal] + 1):
            register = Signal(name=f"{name}_{signal}_stage{later}", reset_less=True)
            with m.If(enable):
                m.d.sync += register.eq(stored)
            stored, values[signal, later] = register, _flip(register, invert)
    return [_flip(values[output >> 1, section.stages], output & 1) for output in section.outputs]


def _flip(value: Value, invert: int) -> Value:
    return ~value if invert else value


def build(model: Model) -> Core:
    return SparseCore(model)


def estimate(model: Model, family: Family = "ice40") -> Estimate:
    assert isinstance(model.machine, SparseMachine)
    return Estimate(circuit(model.machine).cells, brams=0, dsps=0, interval=1)
