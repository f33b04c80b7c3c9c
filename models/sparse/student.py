"""Anneal a network on its lessons until it fills a budget of cells."""

from itertools import count

import numpy as np

from svmgate.base.arrays import Array
from svmgate.models.sparse.flip import Scratch
from svmgate.models.sparse.graph import tidy
from svmgate.models.sparse.schedule import Schedule, sharpness
from svmgate.models.sparse.sweep import sweep
from svmgate.models.sparse.teaching.lessons import Lessons
from svmgate.models.sparse.translate import Shape, grown_graph, recipes, to_machine
from svmgate.models.sparse.window import TOTAL_WEIGHT, Loss, Window, grade, load

# The share of moves that add a LUT or a vote, from the start of the annealing to its end.
GROWTH = (0.3, 0.15)
# Networks from this far through compete to be kept.
RIPE = 0.85
# The rent may change by a factor of e at least so many times in one annealing.
RENT_STEPS = 12
# Up to this loss, a row tells more about a flip the larger its loss is.
TELLING_LOSS = 0.05


class Student:
    """A network that keeps what it has learned from one budget to the next.

    `machine` is the best network so far, at first a constant; `error` is the weight of the lessons it fails.
    """

    def __init__(self, lessons: Lessons, shape: Shape, seed: list[int]) -> None:
        self.lessons, self.shape = lessons, shape
        shares = np.bincount(lessons.labels, lessons.weights)
        self.machine = shape.constant(int(shares.argmax()))
        self.error = 1 - float(shares.max())
        self._random = np.random.default_rng(seed)
        self._graph = grown_graph(lessons.inputs, shape, 0)
        self._recipes = recipes(lessons.inputs, shape.pins)
        self._rent = self._gain = 0.0

    def study(self, cells: int, schedule: Schedule) -> None:
        """Keep the best network met whose core has at most `cells` cells."""
        lessons, shape = self.lessons, self.shape
        graph = self._graph = grown_graph(lessons.inputs, shape, cells, self._graph)
        self._gain = max(0.1 / (20 + cells), RENT_STEPS / (1000 + schedule.moves))
        self._rent = self._rent or TOTAL_WEIGHT * 0.1 / cells
        turns = int(np.clip(schedule.moves // max(cells, 200), 16, 100))
        # What the core takes beyond the graph's own count: learned from the real circuit as it goes.
        overhead, fitted = min(6 + 1.5 * shape.most.bit_length() * shape.classes, cells / 2), False
        for turn in count():
            progress = min(turn / turns, 1.0)
            loss = Loss.of(sharpness(shape, progress), shape.most, shape.classes)
            losses, error = self._grade(loss)
            ripe = progress > RIPE
            if turn % (turns // 5) == 1 or (ripe and (error < self.error or not fitted)):
                machine = to_machine(graph, lessons.inputs, shape)
                used = machine.size(shape.unit)
                overhead += (used - tidy(graph) - overhead) * (0.5 if ripe else 0.8)
                fitted |= ripe and used <= cells
                if used <= cells and error < self.error:
                    self.machine, self.error = machine, error
            if (turn >= turns and fitted) or turn == 2 * turns:
                return
            # A network that is still too large at the end is squeezed.
            budget = cells * 0.998 - overhead - 0.5 - max(turn - turns, 0) * (0.5 + 0.003 * cells)
            rows = schedule.first_window * (schedule.last_window / schedule.first_window) ** progress**2
            window = Window.empty(graph, loss, int(rows) // 64 * 64)
            growth = float(np.interp(progress, (0, 1), GROWTH))
            self._sweep(window, losses, max(schedule.moves // turns, 64), growth, max(budget, 2.0))

    def _grade(self, loss: Loss) -> tuple[Array, float]:
        """Each lesson's loss, and the weight of those that the network fails."""
        planes = self.lessons.planes
        labels = self.lessons.labels.reshape(len(planes), -1)
        losses, wrong = np.empty(labels.shape, np.float32), np.empty(labels.shape, np.bool_)
        grade(self._graph, Window.empty(self._graph, loss, labels.shape[1]), planes, labels, losses, wrong)
        return losses.ravel(), float(self.lessons.weights[wrong.ravel()].sum(dtype=np.float64))

    def _sweep(self, window: Window, losses: Array, moves: int, growth: float, budget: float) -> None:
        """Sweep two windows. Rows are drawn by their loss and weighted back, so few stand for many."""
        lessons, graph, rows = self.lessons, self._graph, len(window.labels)
        chances = np.sqrt(np.minimum(losses, TELLING_LOSS))
        chances += 0.2 * np.sum(chances * lessons.weights) + 1e-6
        ends = np.cumsum(chances * lessons.weights, dtype=np.float64)
        scratch = Scratch.empty(graph, rows, self._random)
        for _ in range(2):
            places = (np.arange(rows) + self._random.random(rows)) * ends[-1] / rows
            drawn = np.searchsorted(ends[:-1], places)
            window.labels[:] = lessons.labels[drawn]
            window.weights[:] = TOTAL_WEIGHT * ends[-1] / rows / chances[drawn]
            load(graph, window, lessons.words, drawn)
            seed, steering = int(self._random.integers(1 << 31)), (budget, self._rent, self._gain)
            self._rent = sweep(graph, window, scratch, self._recipes, seed, moves // 2, growth, *steering)
