"""A sparse machine as LUTs and registers: what training pays for and what the core is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from svmgate.hdl.decide import knock_out
from svmgate.hdl.sparse.netlist import FALSE, TRUE, Literal, Lut, Netlist, table_of
from svmgate.models.sparse.machine import MAX_VOTES, SparseMachine

# LUTs in a row between two registers, after the votes.
STAGE_DEPTH = 4

Tally = tuple[Literal, Literal]
# A class's tally of votes, and the bits of its index so far.
Player = tuple[Tally, list[Literal]]


@dataclass(frozen=True)
class Section:
    """A pipelined netlist. Its inputs arrive in stage 0, and its outputs leave from registers.

    For each input and LUT, `layer` counts the LUTs up to it, `stage` is where it has its value, and
    `last` is the latest stage that reads it.
    """

    inputs: list[int]
    luts: dict[int, Lut]
    outputs: list[Literal]
    stages: int
    layer: dict[int, int]
    stage: dict[int, int]
    last: dict[int, int]
    cells: int


@dataclass(frozen=True)
class Circuit:
    """`network` takes the machine's taps; `decision` takes its outputs and gives the class.

    `counts` are each class's votes, as literals of the LUTs `drawn`, from which `decision` was cut.
    """

    network: Section
    decision: Section
    counts: list[Tally]
    drawn: dict[int, Lut]

    @property
    def latency(self) -> int:
        return self.network.stages + self.decision.stages

    @property
    def cells(self) -> int:
        """iCE40 logic cells, with a valid bit a stage, the clock enable and the packer's constants."""
        return self.network.cells + self.decision.cells + self.latency + 4


def circuit(machine: SparseMachine) -> Circuit:
    network, decision = Netlist(), Netlist()
    taps = [network.input() for _ in machine.taps]
    signals = [FALSE, *taps]
    for sources, table in zip(machine.sources.tolist(), machine.tables.tolist(), strict=True):
        signals.append(network.lut(table, [signals[source] for source in sources]))

    registered = {0: FALSE}
    votes: list[list[Literal]] = [[] for _ in range(machine.classes)]
    for source, label in machine.votes.tolist():
        signal, inverted = divmod(signals[source], 2)
        if signal not in registered:
            registered[signal] = decision.input()
        votes[label].append(registered[signal] + inverted)
    counts = [_count(decision, against) for against in votes]
    answer = _fewest(decision, counts)

    needed = set(decision.cone(answer))
    used = {signal: vote for signal, vote in registered.items() if vote >> 1 in needed}
    return Circuit(
        _pipeline(network, taps, [2 * signal for signal in used], depth=None),
        _pipeline(decision, list(used.values()), answer, depth=STAGE_DEPTH),
        counts,
        decision.luts,
    )


def _count(netlist: Netlist, votes: list[Literal]) -> Tally:
    """Count up to 3. Any two LUTs turn four bits into two, so each vote costs one cell."""
    bias = min(votes.count(TRUE), MAX_VOTES)
    terms = [[(vote, 1)] for vote in votes if vote > TRUE]
    while True:
        # Terms leave the front of the queue and their sum joins its end, which balances the tree.
        bits: list[tuple[Literal, int]] = []
        while terms and len(bits) + len(terms[0]) <= 4:
            bits += terms.pop(0)
        start = 0 if terms else bias
        sums = [
            min(start + sum(weight for pin, (_, weight) in enumerate(bits) if at >> pin & 1), MAX_VOTES)
            for at in range(1 << len(bits))
        ]
        low, high = (
            netlist.lut(sum((total >> bit & 1) << at for at, total in enumerate(sums)), [b for b, _ in bits])
            for bit in range(2)
        )
        if not terms:
            return low, high
        terms.append([(low, 1), (high, 2)])


_SECOND_WINS = table_of(lambda a0, a1, b0, b1: b0 + 2 * b1 < a0 + 2 * a1, 4)
_LEAST_LOW = table_of(lambda a0, a1, b0, b1: min(a0 + 2 * a1, b0 + 2 * b1), 4)
_LEAST_HIGH = table_of(lambda a0, a1, b0, b1: a1 & b1, 4)
_SELECT = table_of(lambda select, first, second: second if select else first, 3)


def _fewest(netlist: Netlist, counts: list[Tally]) -> list[Literal]:
    """The index of the first smallest count, in LUTs, since training pays for each of them."""

    def duel(first: Player, second: Player | None) -> Player:
        (count, index), (rival, rival_index) = first, second or ((TRUE, TRUE), first[1])
        won, low, high = (netlist.lut(t, count + rival) for t in (_SECOND_WINS, _LEAST_LOW, _LEAST_HIGH))
        index = [netlist.lut(_SELECT, (won, *pair)) for pair in zip(index, rival_index, strict=True)]
        return (low, high), [*index, won]

    players: list[Player] = [(count, []) for count in counts]
    return knock_out(players, duel, lambda: None)[1]


def _pipeline(netlist: Netlist, inputs: list[Literal], outputs: list[Literal], depth: int | None) -> Section:
    """Cut into the fewest stages of at most `depth` LUTs, at the layers where registers cost least.

    A cell's flip-flop is free, but only if nothing else reads the cell's LUT.
    """
    signals = netlist.cone(outputs)
    luts = {signal: netlist.luts[signal] for signal in signals if signal in netlist.luts}
    layer = dict.fromkeys(signals, 0)
    readers: dict[int, list[int]] = {signal: [] for signal in signals}
    for signal, (sources, _) in luts.items():
        layer[signal] = 1 + max(layer[source] for source in sources)
        for source in sources:
            readers[source].append(layer[signal])
    end = max(layer.values(), default=0) + 1
    for signal in {output >> 1 for output in outputs} - {0}:
        readers[signal].append(end)
    spans = np.array([(layer[s], min(readers[s]), max(readers[s])) for s in signals], int).reshape(-1, 3).T

    def plan(cuts: Sequence[int]) -> tuple[int, list[int], list[int]]:
        own, first, last = np.searchsorted([*cuts, end - 1], spans)
        free = (first > own) & (spans[0] > 0)
        return len(luts) + int((last - own - free).sum()), own.tolist(), last.tolist()

    depth = depth or end
    stages = max(-(-(end - 1) // depth), 1)
    cells, stage, last = min(
        plan(cuts)
        for cuts in combinations(range(1, end - 1), stages - 1)
        if all(after - before <= depth for before, after in pairwise([0, *cuts, end - 1]))
    )
    # A signal that leaves both plain and inverted needs an inverter.
    cells += len(set(outputs) - {FALSE, TRUE}) - len({output >> 1 for output in outputs} - {0})
    stage_of, last_of = (dict(zip(signals, values, strict=True)) for values in (stage, last))
    return Section(
        [literal >> 1 for literal in inputs], luts, outputs, stages, layer, stage_of, last_of, cells
    )
