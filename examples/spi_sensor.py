"""A classifier with no host: an iCEBreaker reads three channels of an MCP3204 converter and drives an LED.

The core takes the converter's own 12-bit words. The training rows are synthetic: an analogue
accelerometer, level or tipped over.

    python examples/spi_sensor.py spi_sensor.bin
"""

import sys
from pathlib import Path

import numpy as np
from amaranth.build import Attrs
from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import cdc, io, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from amaranth_boards.resources import SPIResource

import svmgate
from svmgate.synth.bitstream import design_bitstream
from svmgate.synth.boards import BOARDS

CHANNELS = 3
# Start, single-ended, three bits of channel, a clock for sampling, a null bit, and the word.
CONVERSION_CLOCKS = 19


def readings(count, seed):
    """Rows of three 12-bit words, at 800 counts a g, and whether the tilt is over 40 degrees."""
    rng = np.random.default_rng(seed)
    tilt, turn = rng.uniform(0, np.pi / 2, count), rng.uniform(0, 2 * np.pi, count)
    gravity = np.stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)], axis=1)
    words = np.rint(2048 + 800 * gravity + rng.normal(0, 8, gravity.shape)).astype(int)
    return words, np.where(tilt > np.radians(40), "tipped", "level")


def train():
    return svmgate.train(*readings(400, seed=0), engine="lns", input_formats={"*": "u12"})


class Monitor(wiring.Component):
    """Converts the channels in turn. `alarm` shows the latest answer, and `updated` pulses for each.

    The SPI clock is `2 * half_period` times slower than the core's: under 1 MHz at any clock up to 256 MHz.
    """

    select: Out(1)
    clock: Out(1)
    copi: Out(1)
    cipo: In(1)
    alarm: Out(1)
    updated: Out(1)

    def __init__(self, model, half_period=128):
        self.model, self.half_period = model, half_period
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.core = core = svmgate.core(self.model)
        cipo, timer, tick = Signal(), Signal(range(self.half_period)), Signal()
        m.submodules.synchroniser = cdc.FFSynchronizer(self.cipo, cipo)
        m.d.sync += [timer.eq(Mux(timer == self.half_period - 1, 0, timer + 1)), tick.eq(timer == 0)]

        channel, command, word = Signal(3), Signal(5), Signal(12)
        left = Signal(range(CONVERSION_CLOCKS + 1))
        m.d.comb += self.copi.eq(command[-1])
        with m.FSM():
            with m.State("select"), m.If(tick):
                m.d.sync += [
                    self.select.eq(1),
                    command.eq(Cat(channel, Const(3))),
                    left.eq(CONVERSION_CLOCKS),
                ]
                m.next = "low"
            with m.State("low"), m.If(tick):
                m.d.sync += [self.clock.eq(1), word.eq(Cat(cipo, word)), left.eq(left - 1)]
                m.next = "high"
            with m.State("high"), m.If(tick):
                m.d.sync += [self.clock.eq(0), command.eq(command << 1)]
                m.next = "low"
                with m.If(left == 0):
                    m.d.sync += self.select.eq(0)
                    m.next = "offer"
            with m.State("offer"):
                # One feature a beat, and nothing between the converter's word and the core.
                last = channel == CHANNELS - 1
                m.d.comb += core.i.valid.eq(1)
                with m.If(core.i.ready):
                    m.d.sync += channel.eq(Mux(last, 0, channel + 1))
                    m.next = "rest"
            with m.State("rest"), m.If(tick):
                m.next = "select"
        m.d.comb += [core.i.payload.data.eq(word), core.i.payload.last.eq(last), core.o.ready.eq(1)]
        m.d.sync += self.updated.eq(core.o.valid)
        with m.If(core.o.valid):
            m.d.sync += self.alarm.eq(core.o.payload.data == self.model.labels.index("tipped"))
        return m


def simulate(model, rows):
    """The alarm pin after each row, with a model of the converter on the SPI pins."""
    monitor, alarms = Monitor(model, half_period=4), []

    async def converter(ctx):
        for row in rows:
            for _ in range(CHANNELS):
                await ctx.posedge(monitor.select)
                start, single, *address = [
                    (await ctx.posedge(monitor.clock).sample(monitor.copi))[1] for _ in range(5)
                ]
                assert start and single
                word = int(row[2 * address[1] + address[2]])
                # Sampling ends a clock later. Then each falling edge brings a bit, a null one first.
                await ctx.posedge(monitor.clock)
                for bit in f"0{word:012b}":
                    await ctx.negedge(monitor.clock)
                    ctx.set(monitor.cipo, int(bit))

    async def watch(ctx):
        for _ in rows:
            alarms.extend(await ctx.tick().sample(monitor.alarm).until(monitor.updated))

    simulator = Simulator(monitor)
    simulator.add_clock(1e-6)
    simulator.add_process(converter)
    simulator.add_testbench(watch)
    simulator.run()
    return np.array(alarms, dtype=bool)


def build(model):
    """The bitstream, with the converter on PMOD 1A and the alarm on the red LED."""
    board = BOARDS["icebreaker"]
    platform = board.platform()
    pins = {"cs_n": "1", "copi": "2", "cipo": "3", "clk": "4"}
    platform.add_resources([SPIResource(0, **pins, conn=("pmod", 0), attrs=Attrs(IO_STANDARD="SB_LVCMOS"))])
    spi, led = platform.request("spi", dir="-"), platform.request("led_r", dir="-")

    m = Module()
    m.submodules.monitor = monitor = Monitor(model)
    outputs = [
        (spi.cs, monitor.select),
        (spi.clk, monitor.clock),
        (spi.copi, monitor.copi),
        (led, monitor.alarm),
    ]
    for port, signal in outputs:
        m.submodules += (buffer := io.Buffer("o", port))
        m.d.comb += buffer.o.eq(signal)
    m.submodules.cipo = cipo = io.Buffer("i", spi.cipo)
    m.d.comb += monitor.cipo.eq(cipo.i)
    return design_bitstream(m, board, platform)


def main(path):
    model = train()
    rows, truth = readings(40, seed=1)
    alarms = simulate(model, rows)
    mismatches = int((alarms != (model.predict(rows) == "tipped")).sum())
    right = int((alarms == (truth == "tipped")).sum())
    print(f"{len(rows)} simulated readings: {mismatches} mismatches with the model, {right} right")
    if mismatches:
        sys.exit(1)
    built = build(model)
    Path(path).write_bytes(built.bits)
    print(f"{path}: {built.cells} logic cells at {built.clock_mhz:g} MHz")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "spi_sensor.bin")
