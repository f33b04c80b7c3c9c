"""Anneal a network on its lessons until it fills a budget of cells."""

from itertools import count

import numpy as np

from svmgate.models.sparse.graph import tidy
from svmgate.models.sparse.lessons import Lessons
from svmgate.models.sparse.machine import MAX_VOTES
from svmgate.models.sparse.planes import transpose
from svmgate.models.sparse.sweep import sweep
from svmgate.models.sparse.translate import constant_machine, grown_graph, recipes, to_machine
from svmgate.models.sparse.window import TOTAL_WEIGHT, Scratch, Window, evaluate, load

# The sampling noise of a window is the annealing's temperature: windows start at this many rows.
FIRST_WINDOW = 3072
# From the start of the annealing to its end: how sharp the loss is, and the share of moves that add a LUT.
SHARPNESS = (4.0, 6.0)
GROWTH = (0.2, 0.03)
# Networks from this far through the annealing compete to be kept.
RIPE = 0.8


class Student:
    """A network that keeps what it has learned from one budget to the next.

    `machine` is the best network so far, at first a constant; `error` is the weight of the lessons it fails.
    """

    def __init__(self, lessons: Lessons, seed: list[int]) -> None:
        self.lessons = lessons
        shares = np.bincount(lessons.labels, lessons.weights)
        self.machine = constant_machine(lessons.classes, int(shares.argmax()))
        self.error = 1 - float(shares.max())
        self._random = np.random.default_rng(seed)
        self._graph = grown_graph(lessons.inputs, 0)
        self._recipes = recipes(lessons.inputs)
        self._rent = 0.0

    def study(self, cells: int, moves: int, last_window: int) -> None:
        """Make about `moves` moves, and keep the best network met whose core has at most `cells` cells."""
        lessons = self.lessons
        graph = self._graph = grown_graph(lessons.inputs, cells * 3 // 4 + 8, self._graph)
        whole = Window.empty(len(lessons.labels), len(graph.role), lessons.classes)
        whole.labels[:] = lessons.labels
        transpose(lessons.words, whole.planes[: graph.first], to_planes=True)
        self._rent = self._rent or TOTAL_WEIGHT * 0.1 / cells

        turns = max(moves // max(cells, 160), 12)
        # What the core takes beyond the graph's own count: learned from the real circuit as it goes.
        overhead, fitted = min(6 + 2 * lessons.classes, cells / 2), False
        # With cells to spare, a softer loss buys wider margins.
        softness = np.clip((50 * lessons.classes / cells) ** 0.5, 0.65, 1)
        for turn in count():
            progress = min(turn / turns, 1.0)
            whole = whole._replace(sharpness=float(softness * np.interp(progress, (0, 1), SHARPNESS)))
            evaluate(graph, whole)
            ripe, sampled = progress > RIPE, turn % (turns // 6) == 1
            error = self._error(whole) if ripe or sampled else 1.0
            if sampled or (ripe and (error < self.error or not fitted)):
                machine = to_machine(graph, lessons.inputs, lessons.classes)
                used = machine.cells
                overhead += (used - tidy(graph) - overhead) / 2
                fitted |= ripe and used <= cells
                if used <= cells and error < self.error:
                    self.machine, self.error = machine, error
            if (turn >= turns and fitted) or turn == 2 * turns:
                return
            # A network that is still too large at the end is squeezed.
            budget = cells - overhead - 0.5 - max(turn - turns, 0) * (0.5 + 0.003 * cells)
            rows = int(FIRST_WINDOW * (last_window / FIRST_WINDOW) ** progress**2) // 64 * 64
            growth = float(np.interp(progress, (0, 1), GROWTH))
            self._sweep(whole, rows, max(moves // turns // 2, 32), growth, max(budget, 2.0))

    def _sweep(self, whole: Window, rows: int, moves: int, growth: float, budget: float) -> None:
        """Sweep two windows. Rows are drawn by their loss and weighted back, so few stand for many."""
        lessons, graph, slots = self.lessons, self._graph, len(self._graph.role)
        chances = np.sqrt(whole.losses)
        chances += 0.2 * np.sum(chances * lessons.weights) + 1e-6
        ends = np.cumsum(chances * lessons.weights, dtype=np.float64)
        window = Window.empty(rows, 2 * slots, lessons.classes)._replace(sharpness=whole.sharpness)
        scratch = Scratch.empty(rows, slots, lessons.classes)
        for _ in range(2):
            drawn = np.searchsorted(
                ends[:-1], (np.arange(rows) + self._random.random(rows)) * ends[-1] / rows
            )
            window.labels[:] = lessons.labels[drawn]
            window.weights[:] = TOTAL_WEIGHT * ends[-1] / rows / chances[drawn]
            load(graph, window, scratch, lessons.words, drawn)
            seed = int(self._random.integers(1 << 31))
            self._rent = sweep(graph, window, scratch, self._recipes, seed, moves, growth, budget, self._rent)

    def _error(self, whole: Window) -> float:
        classes = np.int32(len(whole.votes))
        ranks = np.full(len(whole.labels), np.iinfo(np.int32).max, np.int32)
        for label, votes in enumerate(whole.votes):
            np.minimum(ranks, np.minimum(votes, MAX_VOTES) * classes + label, out=ranks)
        return float(np.sum(self.lessons.weights * (ranks % classes != whole.labels), dtype=np.float64))
