"""Signals inside a core that a test bench reads by their names. They add nothing to the core."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from amaranth.hdl import Signal


class Bit(NamedTuple):
    """The condition that a bit of a signal is at `level`."""

    signal: Signal
    place: int = 0
    level: int = 1


@dataclass(frozen=True, eq=False)
class Probe:
    """Takes a sample in each clock in which all of `when` hold: `values`, as integers.

    A sample has the values of the last `clocks` clocks, the earliest first.
    """

    when: Sequence[Bit]
    values: Sequence[Signal]
    signed: bool = False
    clocks: int = 1
