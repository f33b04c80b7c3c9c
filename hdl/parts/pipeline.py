"""Registers between stages, counted as they are made, so that no latency is ever typed in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth.hdl import Cat, Const, EnableInserter, Module, Mux, Signal, Value

# The end of the name of a module that synthesis must not flatten.
APART = "_apart"


def register(m: Module, value: Value, name: str, clocks: int = 1, reset: int | None = None) -> Value:
    """`value`, `clocks` later. Only control needs a `reset` value: data is ignored until it is valid."""
    assert clocks >= 0, f"{name} is needed before it exists"
    if isinstance(value, Const) and reset is None:
        return value
    for clock in range(clocks):
        label = name if clock == clocks - 1 else f"{name}_in{clocks - 1 - clock}"
        later = Signal(value.shape(), name=label, init=reset or 0, reset_less=reset is None)
        m.d.sync += later.eq(value)
        value = later
    return value


def wire(m: Module, value: Value, name: str) -> Value:
    """A name for `value`, for people who read the Verilog."""
    named = Signal(value.shape(), name=name)
    m.d.comb += named.eq(value)
    return named


def add_with_carry(a: Value, b: Value, carry: Value, width: int) -> Value:
    """The low `width` bits of `a + b + carry`, on one carry chain."""
    if isinstance(carry, Const):
        return (a + b + carry)[:width] if carry.value else extend(a + b, width)
    return (Cat(1, extend(a, width)) + Cat(carry, extend(b, width)))[1 : width + 1]


def extend(value: Value, width: int) -> Value:
    """`value` cut to `width` bits, or extended as its signedness asks."""
    fill = value[-1] if value.shape().signed else Const(0, 1)
    return Cat(value[:width], fill.replicate(max(width - len(value), 0)))


def saturate(value: Value, width: int, also: Value | int = 0) -> Value:
    """`value` in `width` bits, or all ones if it needs more or `also` is set."""
    return extend(value, width) | (value[width:].any() | also).replicate(width)


class Ring(NamedTuple):
    number: Value
    at_end: Value


def ring(m: Module, step: Value, count: int, name: str) -> Ring:
    """A number below `count` that moves on at each `step` and wraps, and whether it is at its last."""
    number, at_end = Signal(range(count), name=name), Signal(init=count == 1, name=f"{name}_at_end")
    if count > 1:
        with m.If(step):
            m.d.sync += [number.eq(Mux(at_end, 0, number + 1)), at_end.eq(number == count - 2)]
    return Ring(number, at_end)


def time_pass(m: Module, start: Value, clocks_less_two: Value, name: str) -> Value:
    """A signal that is low from the clock after `start`, and high again in the pass's last clock."""
    # It counts up, into its top bit: Yosys breaks the iCE40 carry chain of a count down.
    width = len(clocks_less_two)
    timer = Signal(width + 1, init=1 << width, name=f"{name}_timer")
    with m.If(timer[-1]):
        m.d.sync += timer.eq(Cat(~clocks_less_two, ~start))
    with m.Else():
        m.d.sync += timer.eq(timer + 1)
    return timer[-1]


def rows_between(m: Module, i: Any, o: Any, most: int) -> tuple[Value, Value]:
    """The packets that have ended on stream `i` but not on `o`, and a pulse in the clock after one enters."""
    entered, left = (
        register(m, port.valid & port.ready & port.p.last, name, reset=0)
        for port, name in [(i, "entered"), (o, "left")]
    )
    inside = Signal(range(most + 1))
    m.d.sync += inside.eq(inside + entered - left)
    return inside, entered


class Pipeline:
    """A run of stages in a module. `delay` is its length so far.

    `tags` are signals that travel beside the data. The one named `valid` is cleared by reset.
    `earlier` holds the tags of the stage before.
    """

    def __init__(self, m: Module, **tags: Value) -> None:
        self.m = m
        self.delay = 0
        self.tags = self.earlier = tags

    def advance(self) -> None:
        """Count a stage whose data registers were made elsewhere, such as in a memory's read port."""
        self.delay += 1
        self.earlier = self.tags
        self.tags = {
            name: register(self.m, tag, f"{name}_{self.delay}", reset=0 if name == "valid" else None)
            for name, tag in self.tags.items()
        }

    def follow(self, branch: Pipeline) -> None:
        """Count the stages of a branch that began here."""
        for _ in range(branch.delay):
            self.advance()

    def cut(self, name: str, value: Value) -> Value:
        """End a stage with a register on `value`."""
        self.advance()
        return register(self.m, value, name)

    def cut_all(self, name: str, values: Sequence[Value]) -> list[Value]:
        """End a stage with a register on each of `values`."""
        self.advance()
        return [register(self.m, value, f"{name}_{index}") for index, value in enumerate(values)]


def submodule(m: Module, name: str) -> Module:
    """A new module inside `m`. Its name is a stage's name in the Verilog and in the size report."""
    m.submodules[name] = inner = Module()
    return inner


def apart(m: Module, name: str, wanted: bool = True) -> Module:
    """A `submodule` that the Verilog marks `keep_hierarchy`, so that synthesis shares nothing with it."""
    return submodule(m, name + APART * wanted)


def stalled(m: Module, name: str, enable: Value) -> Module:
    """A new module inside `m` whose registers all hold while `enable` is low."""
    inner = Module()
    m.submodules[name] = EnableInserter(enable)(inner)
    return inner
