"""Programs for the front end's processor. How long one takes never depends on the samples."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum

# An instruction's result can be read from memory, or steer an address or a jump, this many later.
DISTANCE = 4


class Operand(IntEnum):
    """What an instruction adds to the accumulator. `INPUT` is the channel that its address names."""

    NOTHING, PLUS, MINUS, MAGNITUDE, INPUT = range(5)


class Action(IntEnum):
    """What becomes of the sum. `TEST` sets the flag if it is negative, and the last four read the flag.

    `EMIT` gives a feature, the window's last unless the flag is set. `MARK` tells of an unknown window.
    """

    NONE, STORE, TEST, INDEX, JUMP, JUMP_IF, STORE_IF, EMIT, MARK = range(9)


@dataclass(frozen=True)
class Word:
    """A word of memory as a term of a sum. An `indexed` address has the index register added."""

    address: int = 0
    operand: Operand = Operand.PLUS
    shift: int = 0
    indexed: bool = False

    def __getitem__(self, offset: int) -> Word:
        return replace(self, address=self.address + offset)

    def __rshift__(self, shift: int) -> Word:
        return replace(self, shift=shift)

    def __neg__(self) -> Word:
        return replace(self, operand=Operand.MINUS)

    def __abs__(self) -> Word:
        return replace(self, operand=Operand.MAGNITUDE)

    @property
    def at_index(self) -> Word:
        return replace(self, indexed=True)


@dataclass(frozen=True)
class Instruction:
    word: Word = Word(operand=Operand.NOTHING)
    keep: bool = True
    action: Action = Action.NONE
    target: str = ""


class Assembler:
    """Collects `code` and the `memory` that it starts with. `clocks` counts the code so far, loops included.

    It waits wherever an instruction would overtake the one that it depends on.
    """

    def __init__(self) -> None:
        self.code: list[Instruction] = []
        self.memory: list[int] = []
        self.labels: dict[str, int] = {}
        self.clocks, self._passes = 0.0, 1.0
        self._constants: dict[int, Word] = {}
        self._scalars: set[int] = set()

    def table(self, values: Iterable[int]) -> Word:
        start = len(self.memory)
        self.memory += values
        return Word(start)

    def variable(self, value: int = 0) -> Word:
        """A word that no indexed address reaches."""
        self._scalars.add(len(self.memory))
        return self.table([value])

    def constant(self, value: int) -> Word:
        return self._constants.get(value) or self._constants.setdefault(value, self.variable(value))

    def add(self, *terms: Word | int, keep: bool = True, then: Action = Action.NONE) -> None:
        """Add `terms` to the accumulator, or to 0 unless it is to be kept."""
        words = [term if isinstance(term, Word) else self.constant(term) for term in terms if term != 0]
        *earlier, last = words or [Instruction.word]
        for word in earlier:
            self._append(Instruction(word, keep))
            keep = True
        self._append(Instruction(last, keep, then))

    def do(self, action: Action, *terms: Word | int) -> None:
        self.add(*terms, keep=False, then=action)

    def set(self, target: Word, *terms: Word | int, keep: bool = False, flagged: bool = False) -> None:
        """Store a sum, if `flagged` only where the flag is set. A sum that ends in `target` saves a clock."""
        action = Action.STORE_IF if flagged else Action.STORE
        if terms and isinstance(terms[-1], Word) and replace(terms[-1], shift=0) == target:
            return self.add(*terms, keep=keep, then=action)
        if any(terms):
            self.add(*terms, keep=keep)
        self._append(Instruction(replace(target, operand=Operand.NOTHING), keep or any(terms), action))

    def label(self, name: str) -> None:
        self.labels[name] = len(self.code)

    def jump(self, name: str, flagged: bool = False) -> None:
        self._append(Instruction(action=Action.JUMP_IF if flagged else Action.JUMP, target=name))

    def count_up(self, counter: Word, name: str) -> None:
        """Add one to `counter`, and jump to `name` while it is still negative."""
        self.set(counter, 1, counter)
        self.add(then=Action.TEST)
        self.jump(name, flagged=True)

    @contextmanager
    def repeat(self, passes: float, counts: Word | None = None) -> Iterator[None]:
        """Run the block `passes` times or, with that mean, as often as the word `counts` says."""
        if passes == 1 and counts is None:
            yield
            return
        counter, outer = self.variable(), self._passes
        self.set(counter, -int(passes) if counts is None else -counts)
        self.label(name := f"loop {counter.address}")
        self._passes *= passes
        yield
        self.count_up(counter, name)
        self._passes = outer

    def _append(self, new: Instruction) -> None:
        while any(self._overtakes(new, old, age) for age, old in enumerate(self.code[:-DISTANCE:-1], 1)):
            self.code.append(Instruction())
            self.clocks += self._passes
        self.code.append(new)
        self.clocks += self._passes

    def _overtakes(self, new: Instruction, old: Instruction, age: int) -> bool:
        stores, word = old.action in (Action.STORE, Action.STORE_IF), new.word
        if new.target:
            # Nothing is known of the code that a jump leads to.
            return old.action == Action.TEST or (
                age < DISTANCE - 1 and (stores or old.action == Action.INDEX)
            )
        if old.action == Action.INDEX:
            return word.indexed
        if not stores or word.operand in (Operand.NOTHING, Operand.INPUT):
            return False
        # Two indexed words this close together have the same index.
        if word.indexed != old.word.indexed:
            return not any(own.address in self._scalars and not own.indexed for own in (word, old.word))
        return word.address == old.word.address
