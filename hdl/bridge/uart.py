"""A serial line: eight data bits, lowest first, no parity, one stop bit."""

from fractions import Fraction
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import cdc, stream, wiring
from amaranth.lib.wiring import In, Out

# With fewer, the sampling point may fall within a quarter of a bit of an edge.
MIN_CLOCKS_PER_BIT = 4


def _bit_clock(m: Module, period: Fraction, running: Value, first: int) -> Value:
    """High `first` clocks after `running` rises, and then every `period` clocks on average."""
    if period < MIN_CLOCKS_PER_BIT:
        raise ValueError(f"a bit must last at least {MIN_CLOCKS_PER_BIT} clocks; got {float(period):g}")
    whole, step = period.numerator, period.denominator
    start = whole - step * (first + 1)
    phase = Signal(range(whole), init=start)
    tick = phase >= whole - step
    m.d.sync += phase.eq(Mux(running, Mux(tick, phase - (whole - step), phase + step), start))
    return running & tick


class Receiver(wiring.Component):
    """Bytes from a pin, `period` clocks a bit. A byte without a stop bit is dropped."""

    def __init__(self, period: Fraction) -> None:
        self.period = period
        super().__init__({"pin": In(1, init=1), "o": Out(stream.Signature(8, always_ready=True))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, busy, index = Signal(), Signal(), Signal(4)
        m.submodules.synchroniser = cdc.FFSynchronizer(self.pin, line, init=1)
        # The start bit is on average a clock and a half old when `busy` rises.
        tick = _bit_clock(m, self.period, busy, round(self.period / 2 - 1.5))
        with m.If(~busy):
            m.d.sync += [busy.eq(~line), index.eq(0)]
        with m.Elif(tick):
            m.d.sync += [index.eq(index + 1), self.o.payload.eq(Cat(self.o.payload[1:], line))]
            with m.If((index == 9) | ((index == 0) & line)):
                m.d.sync += busy.eq(0)
        m.d.comb += self.o.valid.eq(tick & (index == 9) & line)
        return m


class Transmitter(wiring.Component):
    """Bytes to a pin, `period` clocks a bit. `sent` shows each data bit once, for a checksum."""

    def __init__(self, period: Fraction) -> None:
        self.period = period
        sent = stream.Signature(1, always_ready=True)
        super().__init__({"i": In(stream.Signature(8)), "pin": Out(1, init=1), "sent": Out(sent)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits, left = Signal(8), Signal(4)
        tick = _bit_clock(m, self.period, left != 0, round(self.period) - 1)
        m.d.comb += [
            self.i.ready.eq((left == 0) | ((left == 1) & tick)),
            self.sent.payload.eq(bits[0]),
            self.sent.valid.eq(tick & (left > 2)),
        ]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [self.pin.eq(0), bits.eq(self.i.payload), left.eq(10)]
        with m.Elif(tick):
            m.d.sync += [Cat(self.pin, bits).eq(Cat(bits, 1)), left.eq(left - 1)]
        return m
