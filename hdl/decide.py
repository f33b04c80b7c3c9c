"""From scores to an answer: `models.decide` in hardware.

A core holds its scores all at once, or reads them out in turn. Either way they are signed and, unless
they are the answer, one low, so that the sign bit alone says `score > 0`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from amaranth.hdl import Cat, Const, Mux, Shape, Signal, Value, unsigned
from amaranth.lib import data

from svmgate.hdl.parts.pipeline import Pipeline, add_with_carry, extend, register, submodule
from svmgate.hdl.parts.trees import popcount
from svmgate.models.decide import VOTES, Rule, pair_classes, pair_table


def class_index(classes: int) -> Shape:
    """The shape of an answer that names one of `classes`."""
    return unsigned(max(classes - 1, 1).bit_length())


def held_low(rule: Rule) -> int:
    return int(rule != "value")


class Scores(Protocol):
    @property
    def values(self) -> Sequence[Value]:
        """The scores that are there in one clock."""

    def tally(self, margins: bool) -> list[tuple[Value, Value]]:
        """For each class: the pairs that it wins and, if asked for, the signed sum of its pairs' scores."""

    def first_largest(self, keys: Sequence[Value]) -> Value:
        """The number of the first class with the largest key."""


def decide(scores: Scores, rule: Rule) -> Value:
    keys = scores.values
    if rule == "value":
        return keys[0]
    if rule == "sign":
        return ~keys[0][-1]
    if rule in VOTES:
        # With its sign bit flipped, a margin orders as an unsigned number below the votes.
        keys = [Cat(margin[:-1], ~margin[-1:], votes) for votes, margin in scores.tally(rule == "ranked")]
    return scores.first_largest(keys)


def knock_out[T](entrants: list[T], duel: Callable[[T, T | None], T], next_round: Callable[[], None]) -> T:
    """The winner of duels between neighbours. The first wins a tie, and the last may have no rival."""
    while len(entrants) > 1:
        entrants = list(map(duel, entrants[::2], [*entrants[1::2], None], strict=False))
        next_round()
    return entrants[0]


@dataclass(frozen=True)
class AtOnce:
    """All of a row's scores, in one clock."""

    pipe: Pipeline
    values: Sequence[Value]

    def tally(self, margins: bool) -> list[tuple[Value, Value]]:
        scores, tallies = self.values, []
        for label, (own, flips) in enumerate(zip(*pair_table(pair_classes(len(scores))), strict=True)):
            pipe, margin = Pipeline(submodule(self.pipe.m, f"class{label}")), Cat()
            turned = [~scores[pair] if flip else scores[pair] for pair, flip in zip(own, flips, strict=True)]
            votes = popcount(pipe, Cat(~score[-1] for score in turned))
            if margins:
                # A score that is not turned lacks 1, and a turned one is exact.
                total = _total([*turned, Const(int(sum(~flips)))])
                total = extend(total, len(scores[0]) + len(own).bit_length() + 1)
                margin = register(pipe.m, total, "margin", pipe.delay)
            tallies.append((votes, margin))
        self.pipe.follow(pipe)
        return tallies

    def first_largest(self, keys: Sequence[Value]) -> Value:
        """Takes `ceil(log2(len(keys)))` clocks."""

        def duel(first: tuple[Value, Value], second: tuple[Value, Value] | None) -> tuple[Value, Value]:
            key, index = first[0], Cat(first[1], 0)
            if second:
                later = second[0] > key
                key, index = Mux(later, second[0], key), Mux(later, Cat(second[1], 1), index)
            return register(self.pipe.m, key, "best"), register(self.pipe.m, index, "leader")

        return knock_out([(key, Const(0, 0)) for key in keys], duel, self.pipe.advance)[1]


def _total(values: list[Value]) -> Value:
    """By halves: Amaranth recurses through an expression, and a long chain exhausts Python's stack."""
    half = len(values) // 2
    return _total(values[:half]) + _total(values[half:]) if half else values[0]


@dataclass(frozen=True)
class InTurn:
    """A score a clock, class by class. The tag `step` says which: see `kernel_machine.sequencer`."""

    pipe: Pipeline
    values: Sequence[Value]
    layout: data.StructLayout
    classes: int

    @property
    def step(self) -> Any:
        return data.View(self.layout, self.pipe.tags["step"])

    def tally(self, margins: bool) -> list[tuple[Value, Value]]:
        m, step = self.pipe.m, self.step
        turned = Mux(step.second, ~self.values[0], self.values[0])
        votes, margin = Signal(range(self.classes), reset_less=True), Cat()
        m.d.sync += votes.eq(Mux(step.opens, 0, votes) + ~turned[-1])
        if margins:
            margin = Signal(len(turned) + (self.classes - 1).bit_length(), reset_less=True)
            m.d.sync += margin.eq(
                add_with_carry(Mux(step.opens, 0, margin), turned, ~step.second, len(margin))
            )
        self.pipe.advance()
        return [(votes, margin)]

    def first_largest(self, keys: Sequence[Value]) -> Value:
        m, step, (key,) = self.pipe.m, self.step, keys
        best = Signal(key.shape(), reset_less=True)
        leader = Signal(class_index(self.classes), reset_less=True)
        with m.If(step.closes & ((step.candidate == Const(0)) | (key > best))):
            m.d.sync += [best.eq(key), leader.eq(step.candidate)]
        self.pipe.advance()
        return leader
