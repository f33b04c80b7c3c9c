"""The core of every kernel machine: lanes that each hold a row and share one stream of items.

Rows wait in the lanes, which are filled in a ring. A pass starts as soon as one row waits and takes
every row that does, so a lone row never waits for others. A pass never stalls: a row is let in only
when there is room for its answer. An engine supplies an `Encoder` and a `Kernel`.
"""

from collections.abc import Callable
from typing import Any, Protocol

from amaranth.hdl import Cat, Const, Module, Mux, ResetInserter, Signal, Value, unsigned
from amaranth.lib import data, stream
from amaranth.lib.fifo import SyncFIFOBuffered

from svmgate.hdl import lane
from svmgate.hdl.core import Core
from svmgate.hdl.fields import Fields
from svmgate.hdl.multiplier import POSITIVE, Log
from svmgate.hdl.pipeline import Pipeline, extend, register, ring, submodule
from svmgate.hdl.schedule import Schedule
from svmgate.hdl.sequencer import Program, time_pass, walk
from svmgate.hdl.sums import answer_shape, sum_width
from svmgate.hdl.tables import Tables

# The shared signals pass from station to station through a register each, so no wire crosses the chip.
LANES_PER_STATION = 4
# About how long an answer takes to leave after its pass.
DRAIN_CLOCKS = 20
# Clocks that the items wait, so that the quickest kernel does not outrun tables in banks, or that of pairs.
BANKED_LAG, PAIRS_LAG = 7, 3

Encoder = Callable[[Module, Any], Any]
"""From the stream of `Fields.read` to a stream of `data` and `last`: a row, in as many parts as suits.

Once called, its attribute `delay` is the clocks from a lone row's last beat to its last part.
"""


class Kernel(Protocol):
    """The kernel between a row and each item."""

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        """The word that all lanes get in clock `phase` of the item in `slot`. Takes at least one clock."""

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        """One lane's kernel value, due `pipe.delay` clocks after the word of an item's last phase.

        The lane stores the next row from each `part` that comes with `write`. After a clock with `swap`,
        the words are for that row, and the parts for the one after it.
        """


def admit(m: Module, fields: Fields, i: Any, errors: SyncFIFOBuffered) -> Any:
    """The beats, held back while `errors`, which has an entry for each row inside, is full."""
    beats = fields.read(submodule(m, "input"), i)
    admitted = stream.Signature(beats.p.shape()).create(path=("admitted",))
    ends = register(m, beats.valid & beats.ready & beats.p.last, "row_ends", reset=0)
    # Registered, so it lags by the two rows that may end meanwhile.
    room = register(m, errors.level < errors.depth - 2, "room", reset=0)
    m.d.comb += [
        admitted.payload.eq(beats.payload),
        admitted.valid.eq(beats.valid & room),
        beats.ready.eq(admitted.ready & room),
        errors.w_data.eq(register(m, beats.p.error, "row_error")),
        errors.w_en.eq(ends),
    ]
    return admitted


class ExpansionCore(Core):
    """`schedule.lanes` rows every `schedule.clocks` clocks, if the encoder takes rows that fast.

    `row_clocks` is the time that the encoder takes for a row. `encoder_clocks` is how much longer a row
    stays in an encoder that is deep enough to hold several.
    """

    def __init__(
        self,
        fields: Fields,
        encoder: Encoder,
        kernel: Kernel,
        schedule: Schedule,
        tables: Tables,
        row_clocks: int = 0,
        encoder_clocks: int = 0,
    ) -> None:
        self.fields, self.encoder, self.kernel, self.schedule = fields, encoder, kernel, schedule
        weighted, lines = schedule.weighted, schedule.max_blocks * schedule.columns
        self.width = sum_width(weighted, tables.writable, schedule.max_slots)
        self.program = Program(schedule, tables, self.width)
        zero, log_bits = weighted.multiplier.zero, weighted.multiplier.log_bits
        self.weights = tables.add("weights", schedule.skew(weighted.weights, zero), unsigned(log_bits), lines)
        self.signs = tables.add("signs", schedule.skew(weighted.negative, False), unsigned(1), lines)
        longest = schedule.max_blocks * schedule.block_clocks
        self.length = tables.add("length", [schedule.clocks - 2], unsigned(longest.bit_length()))
        self.lead = lane.step_lead(len(weighted.bias))
        self.stations = -(-schedule.lanes // LANES_PER_STATION)
        row_clocks = max(row_clocks, fields.packing.beats)
        super().__init__(
            fields.packing,
            answer_shape(weighted, self.width),
            interval=max(schedule.clocks / schedule.lanes, row_clocks),
            patience=3 * longest + 4 * row_clocks + 2 * schedule.lanes + 256,
            tables=tables,
        )
        # Answers of one pass, rows in the next, rows that wait for the one after, and those in between.
        self.rows_inside = 3 * schedule.lanes + 2 + int((encoder_clocks + DRAIN_CLOCKS) / self.interval)

    def elaborate(self, platform: Any) -> Module:
        m, schedule = Module(), self.schedule
        control = submodule(m, "control")
        (length,) = self.length.read(control, Const(0))
        m.submodules.errors = errors = SyncFIFOBuffered(width=1, depth=self.rows_inside)
        m.submodules.answers = answers = SyncFIFOBuffered(width=self.answer.width, depth=errors.depth)
        parts = self.encoder(submodule(m, "encode"), admit(m, self.fields, self.i, errors))

        waiting, full, some = Signal(range(schedule.lanes + 1)), Signal(), Signal()
        start, write = Signal(), Signal()
        rewind = time_pass(control, start, length, "front")
        stored = write & parts.p.last
        control.d.comb += [parts.ready.eq(~full), write.eq(parts.valid & ~full), start.eq(rewind & some)]
        with control.If(start):
            control.d.sync += [waiting.eq(stored), some.eq(stored), full.eq(stored & (schedule.lanes == 1))]
        with control.Elif(stored):
            control.d.sync += [waiting.eq(waiting + 1), some.eq(1), full.eq(waiting == schedule.lanes - 1)]

        fetch = Pipeline(submodule(m, "fetch"))
        slot, phase = walk(control, rewind, schedule.period, schedule.max_slots, "slot")
        banked = any(len(table.banks) > 1 for table in (self.weights, self.program.blocks))
        lag = BANKED_LAG if banked else PAIRS_LAG * (schedule.groups > 1)
        word = self.kernel.fetch(
            fetch, register(fetch.m, slot, "slot", lag), register(fetch.m, phase, "phase", lag)
        )
        fetched = lag + fetch.delay
        filling = ring(control, stored, schedule.lanes, "filling")
        feed = {
            "part": parts.p.data,
            "last": parts.p.last,
            "filling": filling,
            "write": write,
            "start": start,
        }
        # The lanes have no reset, which would be a net across the chip. This follows their last input.
        feed["clear"] = register(control, Const(0, 1), "was_reset", reset=1)
        shared = {
            name: register(control, Value.cast(value), name, fetched - 1) for name, value in feed.items()
        }
        shared |= {
            "word": word,
            "take": Signal(name="take"),
            "weights": Signal(self.weights.width, name="weights"),
            "signs": Signal(self.signs.width, name="signs"),
            "step": Signal(self.program.layout.size, name="step"),
            "poll": Signal(name="poll"),
            "polled": Signal(range(schedule.lanes), name="polled"),
        }
        answer, ready, delays = self._stations(m, shared)

        # The weights follow the first item's last phase, however long an item takes.
        batch, opening = Signal.like(waiting), Signal()
        begin = opening & (phase == schedule.kernel_clocks - 1)
        control.d.sync += opening.eq(start | opening & ~begin)
        with control.If(start):
            control.d.sync += batch.eq(waiting)
        back = time_pass(control, begin, length, "back")
        # An item's kernel value is at the multipliers `held` clocks after its line of this second pass.
        held = fetched + delays["kernel"]
        self._feed_weights(submodule(m, "weights"), back, held, shared)
        arrival = held + delays["weigh"] - self.lead
        steps, later = Pipeline(submodule(m, "program")), Signal(name="program_rewind")
        m.d.comb += shared["step"].eq(self.program.run(steps, later))
        m.d.comb += later.eq(register(control, back, "program_rewind", arrival - steps.delay, 1))
        polls = self._polls(control, back, begin, batch)
        m.d.comb += shared["poll"].eq(register(control, polls, "poll", held + delays["answer"] - 3, 0))
        m.d.comb += shared["polled"].eq(ring(control, shared["poll"], schedule.lanes, "polled"))

        if (encoding := getattr(self.encoder, "delay", None)) is not None:
            self.latency = self.packing.beats + encoding + schedule.kernel_clocks + schedule.clocks
            self.latency += held + delays["answer"] + self.stations + 3

        done = self.o.valid & self.o.ready
        m.d.comb += [
            answers.w_data.eq(answer),
            answers.w_en.eq(ready),
            answers.r_en.eq(done),
            errors.r_en.eq(done),
        ]
        result = answers.r_data.as_signed() if self.answer.signed else answers.r_data
        m.d.comb += [self.o.valid.eq(answers.r_rdy), self.o.p.data.eq(result)]
        m.d.comb += [self.o.p.error.eq(errors.r_data), self.o.p.last.eq(1)]
        return m

    def _feed_weights(self, m: Module, rewind: Value, held: int, shared: dict[str, Value]) -> None:
        """Each line of weights, `held` clocks after its place in the pass that `rewind` times."""
        schedule, line, early = self.schedule, Signal(range(self.weights.depth), name="line"), Signal()
        _, column = walk(m, early, schedule.block_clocks, 1, "block")
        step = register(m, column == 0, "block_starts")
        # The line moves on after each column but the last, which waits for the block to end.
        waits = (
            Const(0)
            if schedule.block_clocks == schedule.columns
            else (column >= schedule.columns - 1) & (column != schedule.block_clocks - 1)
        )
        m.d.sync += line.eq(Mux(early, 0, line + ~waits[0]))
        pipe = Pipeline(m)
        m.d.comb += [
            shared["weights"].eq(Cat(self.weights.stream(pipe, line))),
            shared["signs"].eq(Cat(self.signs.stream(Pipeline(m), line))),
            shared["take"].eq(register(m, step, "take", pipe.delay - 2)),
            early.eq(register(m, rewind, "rewind", held - pipe.delay, reset=1)),
        ]

    def _polls(self, m: Module, rewind: Value, begin: Value, batch: Value) -> Value:
        """High for one clock a row, from the end of each pass."""
        pending, left = Signal.like(batch, name="pending"), Signal.like(batch, name="to_poll")
        with m.If(begin):
            m.d.sync += pending.eq(batch)
        with m.If(rewind & ~register(m, rewind, "back_idle", reset=1)):
            m.d.sync += left.eq(pending)
        with m.Elif(left != 0):
            m.d.sync += left.eq(left - 1)
        return register(m, left != 0, "polling", reset=0)

    def _stations(self, m: Module, shared: dict[str, Value]) -> tuple[Value, Value, dict[str, int]]:
        """The polled answers as they leave the last station, their valid signal, and a lane's delays."""
        answer = Const(0, self.answer.width)
        for first in range(0, self.schedule.lanes, LANES_PER_STATION):
            station = submodule(m, f"station{first // LANES_PER_STATION}")
            if first:
                shared = {name: register(station, value, name) for name, value in shared.items()}
            part = register(station, shared["part"], "lane_part")
            steps = [shared["step"]]
            for age in range(1, self.lead + 3):
                steps.append(register(station, steps[-1], f"step{age}"))
            views = [data.View(self.program.layout, step) for step in steps]
            for number in range(first, min(first + LANES_PER_STATION, self.schedule.lanes)):
                own, delays = self._lane(submodule(station, f"lane{number}"), number, shared, part, views)
                answer |= own
            answer = register(station, answer, "answers")
        return answer, register(m, shared["poll"], "answered", 2, reset=0), delays

    def _lane(
        self, m: Module, number: int, shared: dict[str, Value], part: Value, steps: list[Any]
    ) -> tuple[Value, dict[str, int]]:
        schedule, weighted = self.schedule, self.schedule.weighted
        chosen, waits = shared["write"] & (shared["filling"] == number), Signal(reset_less=True)
        m.d.sync += waits.eq(~shared["clear"] & (chosen & shared["last"] | waits & ~shared["start"]))
        write, swap = register(m, chosen, "write"), register(m, shared["start"] & waits, "swap")
        kernel = Pipeline(Module())
        m.submodules.kernel = ResetInserter(register(m, shared["clear"], "clear"))(kernel.m)
        value = self.kernel.evaluate(kernel, part, write, swap, shared["word"])

        unsigned_chain = schedule.signs_follow_classes and value.negative is POSITIVE
        attenuations = data.View(
            data.ArrayLayout(self.weights.shape, schedule.multipliers), shared["weights"]
        )
        signs = [POSITIVE] * schedule.multipliers if unsigned_chain else shared["signs"]
        weigh = Pipeline(submodule(m, "accumulate"))
        term = lane.weigh(
            weigh, weighted.multiplier, value, shared["take"], list(map(Log, attenuations, signs))
        )
        if unsigned_chain:
            term = lane.negate_if(weigh, term, steps[self.lead - 1].second)
        total = lane.accumulate(weigh.m, term, steps, len(weighted.bias), schedule.block_clocks)

        decide = Pipeline(submodule(m, "decide"))
        answer = lane.decide(
            decide, total, steps[self.lead + 1], weighted.rule, self.answer, schedule.columns
        )
        polled = register(m, shared["poll"] & (shared["polled"] == number), "polled")
        delays = {"kernel": kernel.delay, "weigh": weigh.delay, "answer": weigh.delay + 1 + decide.delay}
        return extend(Mux(polled, answer, 0), self.answer.width), delays
