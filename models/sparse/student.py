"""Anneal a network on its lessons until it fills a budget of cells."""

import numpy as np

from svmgate.models.arrays import Array, Ints
from svmgate.models.sparse.circuit import circuit
from svmgate.models.sparse.graph import COPY, FREE, INPUT, Graph, tidy
from svmgate.models.sparse.lessons import Lessons
from svmgate.models.sparse.machine import MAX_VOTES, SparseMachine
from svmgate.models.sparse.moves import sweep
from svmgate.models.sparse.window import TOTAL_WEIGHT, Loss, empty_scratch, empty_window, evaluate, load

DEPTH = 3
# Rows that a sweep sees, first and last. Their sampling noise is the annealing's temperature.
WINDOW = (2048, 32768)
BETA = (4.0, 6.0)
SLACK, GROWTH, BLOCKS, TRIES, FLOOR = 0.0, 0.2, 6, 3, 0.3


class Student:
    """A network that keeps what it has learned from one budget to the next."""

    def __init__(self, lessons: Lessons, seed: list[int]) -> None:
        self.lessons, self.inputs = lessons, lessons.inputs
        self.random = np.random.default_rng(seed)
        self.graph = self._empty_graph(0)
        self.recipes = self._recipes()
        self.rent = 0.0
        # The best network so far, and its weighted share of wrong answers: at first, the commonest class.
        shares = np.bincount(lessons.labels, lessons.weights)
        self.machine, self.error = constant_machine(lessons.classes, int(shares.argmax())), 1 - shares.max()

    def study(self, cells: int, moves: int, last_window: int) -> None:
        """Make `moves` moves, and keep the best network met that has at most `cells` cells."""
        lessons, graph = self.lessons, self._grow(cells)
        slots, rows = len(graph.role), len(lessons.labels)
        everything = empty_window(lessons.labels, lessons.weights, 2 * slots, lessons.classes)
        load(
            graph,
            everything,
            empty_scratch(slots, 1, rows),
            Loss(MAX_VOTES, 0, 0),
            lessons.words,
            np.arange(rows),
        )

        per_sweep = max(cells // 2, 64)
        rounds = max(moves // (2 * per_sweep), 12)
        overhead = min(6 + 2 * lessons.classes, cells / 2)
        self.rent = self.rent or TOTAL_WEIGHT * 0.1 / cells
        size, fitted = 0, False
        for turn in range(2 * rounds):
            progress = min(turn / rounds, 1.0)
            slope = int((BETA[0] + (BETA[1] - BETA[0]) * progress) * 2**22)
            loss = Loss(MAX_VOTES, slope, slope)
            evaluate(graph, everything, loss)
            if progress > 0.8 or (turn and turn % (rounds // 6) == 0):
                error = _error(everything.votes, lessons.labels, lessons.weights)
                if progress <= 0.8 or error < self.error or not fitted:
                    machine = self._export()
                    used = circuit(machine).cells
                    overhead += (used - tidy(graph) - overhead) / 2
                    fitted |= used <= cells and progress > 0.8
                    if used <= cells and error < self.error:
                        self.machine, self.error = machine, error
            if turn >= rounds and fitted:
                break
            # Rows are drawn by their loss and weighted back, so that a window stands for many more.
            chances = np.sqrt(everything.losses)
            chances += FLOOR * np.mean(chances * lessons.weights) * rows + 1e-6
            ends = np.cumsum(chances * lessons.weights, dtype=np.float64)
            wanted = int(WINDOW[0] * (last_window / WINDOW[0]) ** progress**2) // 1024 * 1024
            if size != wanted:
                size = wanted
                window = empty_window(
                    np.zeros(size, np.int32), np.zeros(size, np.float32), 2 * slots, lessons.classes
                )
                scratch = empty_scratch(slots, lessons.classes, size)
            budget = cells - overhead - 0.5 - max(turn - rounds, 0) * (0.5 + 0.003 * cells)
            for _ in range(2):
                drawn = np.searchsorted(
                    ends, (np.arange(size) + self.random.random(size)) * (ends[-1] / size)
                ).clip(max=rows - 1)
                window.labels[:] = lessons.labels[drawn]
                window.weights[:] = TOTAL_WEIGHT * ends[-1] / size / chances[drawn]
                load(graph, window, scratch, loss, lessons.words, drawn)
                seed = int(self.random.integers(1 << 31))
                self.rent = sweep(
                    graph,
                    window,
                    scratch,
                    loss,
                    self.recipes,
                    seed,
                    per_sweep,
                    max(budget, 2.0),
                    self.rent,
                    SLACK * (1 - progress),
                    GROWTH,
                    BLOCKS,
                    TRIES,
                )

    def _empty_graph(self, luts: int) -> Graph:
        first, inputs = 64 * len(self.lessons.words), len(self.inputs)
        slots = first + (luts // 64 + 1) * 64
        tables, role, depth, height, readers, reader, order = np.zeros((7, slots), np.int64)
        price, owned = np.ones((2, slots))
        role[:inputs], role[inputs:] = INPUT, FREE
        price[:inputs] = [len(self.inputs.chain(index)) for index in range(inputs)]
        depth[:inputs] = price[:inputs] > 0
        sources = np.zeros((slots, 4), np.int64)
        return Graph(
            first, DEPTH, 2.0, sources, tables, role, price, depth, height, readers, reader, owned, order
        )

    def _grow(self, cells: int) -> Graph:
        old, self.graph = (
            self.graph,
            self._empty_graph(max(cells * 3 // 4 + 8, len(self.graph.role) - self.graph.first - 1)),
        )
        for name in ("sources", "tables", "role"):
            getattr(self.graph, name)[: len(old.role)] = getattr(old, name)
        tidy(self.graph)
        return self.graph

    def _recipes(self) -> Ints:
        """For each threshold of one LUT, four inputs and a table: a start for a LUT that may then change."""
        features, masks = self.inputs.features.tolist(), self.inputs.masks.tolist()
        known = {key: index for index, key in enumerate(zip(features, masks, strict=True))}
        recipes = np.zeros((self.graph.first, 5), np.int64)
        for index, feature in enumerate(features):
            if len(chain := self.inputs.chain(index)) == 1:
                bits, table = chain[0]
                if all((feature, 1 << bit) in known for bit in bits):
                    recipes[index, : len(bits)] = [known[feature, 1 << bit] for bit in bits]
                    recipes[index, 4] = table
        return recipes

    def _export(self) -> SparseMachine:
        graph, inputs = self.graph, self.inputs
        used = (np.flatnonzero(graph.readers[1 : graph.first]) + 1).tolist()
        taps = sorted(
            {
                (int(inputs.features[i]), bit)
                for i in used
                for bit in range(int(inputs.masks[i]).bit_length())
                if inputs.masks[i] >> bit & 1
            }
        )
        tap_signal = {tap: 1 + at for at, tap in enumerate(taps)}
        luts: list[list[int]] = []

        def add(sources: list[int], table: int) -> int:
            luts.append([*sources, *[0] * (4 - len(sources)), table])
            return len(taps) + len(luts)

        signal = {0: 0}
        for index in used:
            feature, carry = int(inputs.features[index]), []
            for bits, table in inputs.chain(index):
                carry = [add(carry + [tap_signal[feature, bit] for bit in bits], table)]
            signal[index] = (
                carry[0] if carry else tap_signal[feature, int(inputs.masks[index]).bit_length() - 1]
            )
        nodes = graph.order[: graph.order.argmin()].tolist()
        for node in nodes:
            signal[node] = add(
                [signal[source] for source in graph.sources[node].tolist()], graph.tables[node]
            )
        votes = [(signal[node], graph.role[node]) for node in nodes if graph.role[node] >= 0]
        return _machine(self.lessons.classes, taps, luts, votes)


def constant_machine(classes: int, label: int) -> SparseMachine:
    """The smallest machine, which always answers `label`."""
    return _machine(classes, [], [[0, 0, 0, 0, 0xFFFF]], [(1, other) for other in range(label)])


def _machine(
    classes: int, taps: list[tuple[int, int]], luts: list[list[int]], votes: list[tuple[int, int]]
) -> SparseMachine:
    rows = np.array(luts, np.int64).reshape(-1, 5)
    taps_array, votes_array = (np.array(pairs, np.int64).reshape(-1, 2) for pairs in (taps, votes))
    return SparseMachine(classes, taps_array, rows[:, :4].copy(), rows[:, 4].copy(), votes_array)


def _error(votes: Array, labels: Array, weights: Array) -> float:
    keys = np.full(len(labels), np.iinfo(np.int32).max, np.int32)
    for label, against in enumerate(votes):
        np.minimum(keys, np.minimum(against, MAX_VOTES) * np.int32(len(votes)) + label, out=keys)
    return float(np.sum(weights * (keys % len(votes) != labels), dtype=np.float64))
