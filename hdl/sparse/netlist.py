"""Networks of LUTs that simplify themselves as they are built, so that their size is synthesis's."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

# Twice a signal's number, plus 1 for its inverse. Signal 0 is the constant 0.
Literal = int
FALSE, TRUE = 0, 1
Lut = tuple[tuple[int, ...], int]


@cache
def table_of(function: Callable[..., int], inputs: int) -> int:
    """The truth table of a function of bits, whose first argument is the lowest address bit."""
    return sum((function(*(at >> pin & 1 for pin in range(inputs))) & 1) << at for at in range(1 << inputs))


@cache
def _columns(inputs: int) -> list[int]:
    return [sum((at >> pin & 1) << at for at in range(1 << inputs)) for pin in range(inputs)]


def _apply(table: int, columns: Sequence[int]) -> int:
    """A table's outputs for inputs that are themselves truth tables."""
    if not columns:
        return -(table & 1)
    *rest, top = columns
    return ~top & _apply(table, rest) | top & _apply(table >> (1 << len(rest)), rest)


class Netlist:
    """LUTs by signal, sources first. No LUT is constant, a wire, a duplicate or deaf to a source."""

    def __init__(self, pins: int) -> None:
        self.pins = pins
        self.luts: dict[int, Lut] = {}
        self.rounds: list[int] = []
        self._signals = 1
        self._known: dict[Lut, int] = {}

    def input(self) -> Literal:
        self._signals += 1
        return 2 * (self._signals - 1)

    def next_round(self) -> None:
        """Note the first signal of a round, which may start later than its own sources allow."""
        self.rounds.append(self._signals)

    def lut(self, table: int, sources: Sequence[Literal]) -> Literal:
        """The literal that equals `table` addressed by up to `pins` `sources`."""
        signals = sorted({source >> 1 for source in sources} - {0})
        columns = dict(zip(signals, _columns(len(signals)), strict=True)) | {0: 0}
        table = _apply(table, [columns[source >> 1] ^ -(source & 1) for source in sources])
        for pin, signal in enumerate(signals):
            if not (table ^ table >> (1 << pin)) & columns[signal] >> (1 << pin):
                return self.lut(table, [2 * other * (other != signal) for other in signals])
        inverted = table & 1
        if len(signals) < 2:
            return 2 * sum(signals) + inverted
        for signal in signals:
            # A source LUT is absorbed if the pins are enough for both.
            inner, inner_table = self.luts.get(signal, ((), 0))
            merged = sorted({*signals, *inner} - {signal})
            if inner and len(merged) <= self.pins:
                columns = dict(zip(merged, _columns(len(merged)), strict=True))
                columns[signal] = _apply(inner_table, [columns[source] for source in inner])
                table = _apply(table, [columns[source] for source in signals])
                return self.lut(table, [2 * source for source in merged])
        lut = (tuple(signals), (table ^ -inverted) & (1 << (1 << len(signals))) - 1)
        if lut not in self._known:
            self._known[lut] = self.input() >> 1
            self.luts[self._known[lut]] = lut
        return 2 * self._known[lut] + inverted

    def cone(self, outputs: Iterable[Literal]) -> list[int]:
        """The inputs and LUTs that `outputs` depend on, sources first."""
        needed = {output >> 1 for output in outputs}
        for signal, (sources, _) in reversed(self.luts.items()):
            if signal in needed:
                needed.update(sources)
        return sorted(needed - {0})
