"""One lane of the search core: a query, its score against the code that is passing, and its best so far."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from svmgate.hdl.evp.encoder import planes
from svmgate.hdl.evp.search.codes import Passing
from svmgate.hdl.kernel_machine.scan import distance
from svmgate.hdl.parts.pipeline import Pipeline, register, submodule, time_pass
from svmgate.hdl.parts.probes import Bit, Probe
from svmgate.hdl.parts.rows import times


class Lane:
    """Takes a query from each `part` that comes with `write`, and then meets each of `count` codes once.

    `delays` says how many clocks after a code each of its fields is due. `finished` is a pulse
    `count + delays["id"] + 1` clocks after the last part, from which `ids` hold until the next query.
    """

    def __init__(
        self, m: Module, passing: Passing, part: Value, write: Value, last: Value, count: int, k: int
    ) -> None:
        query = Signal(len(passing.code), reset_less=True)
        with m.If(write):
            m.d.sync += query.eq(Cat(query[2:], part))
        pipe = Pipeline(submodule(m, "kernel"))
        apart = distance(pipe, planes(query), passing.code, ternary=True)
        self.delays = {"gain": pipe.delay}
        loss = times(pipe, apart, passing.gain)
        self.delays |= {"base": pipe.delay, "wraps": pipe.delay, "id": pipe.delay + 1}
        begins = register(m, write & last, "begins", pipe.delay, reset=0)
        idle = time_pass(m, begins, Value.cast(count - 1), "scan")
        score = pipe.cut("score", Mux(idle, 0, (passing.base - loss)[: len(passing.base)]))

        # The scan starts anywhere, so the codes after the wrap have the lower ids, and must win ties.
        past = Signal(reset_less=True)
        m.d.sync += past.eq(~idle & (past | passing.wraps))
        key = Cat(register(m, past & ~idle, "wrapped"), score)
        self.ids = _best(submodule(m, "decide"), key, passing.id, register(m, write, "clear"), k)
        was_idle = register(m, idle, "was_idle", reset=1)
        self.finished = register(m, idle & ~was_idle, "finished", reset=0)
        self.probe = Probe([Bit(was_idle, level=0)], [passing.id, score])


def _best(m: Module, key: Value, id: Value, clear: Value, k: int) -> list[Value]:
    """The ids of the `k` largest keys, the earliest first among equals, and -1 in a place never filled.

    Every place compares at once: it keeps its entry, takes the new one, or takes its neighbour's. Keys are
    held inverted, so a comparison is a bare carry chain, and an empty place is all ones.
    """
    ids, new = [], Cat(~key, id, 0)
    entering = new
    for place in range(k):
        entry = Signal(len(new), name=f"place{place}", reset_less=True)
        beaten = (key + entry[: len(key)])[-1]
        with m.If(beaten | clear):
            m.d.sync += entry.eq(Mux(clear, -1, entering))
        entering = Mux(beaten, entry, new)
        ids.append(entry[len(key) :].as_signed())
    return ids
