"""The rows that the network learns from: the real ones, and many more that a teacher labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints, map_rows
from svmgate.models.fitting.problem import Problem
from svmgate.models.fitting.scaling import scales
from svmgate.models.fitting.tuning import at_most, class_weights
from svmgate.models.schema import Schema
from svmgate.models.sparse.inputs import Inputs, choose_inputs
from svmgate.models.table import Table

Teacher = Callable[[Table], Ints]

# The most rows, and the most cells of the table, that are made up and that they are made from.
MADE_UP = (1 << 18, 1 << 26)
PARENTS = (14_000, 1 << 22)
# The most rows made up for each real one.
OFFSPRING = 400
REAL_ROWS = 1 << 19
CHUNK = 4096
NEIGHBOURS = 8
# The share of a row's columns that come from its neighbour.
CROSSOVER = 0.4
# The most noise, as a multiple of the difference from another neighbour.
NOISE = 1.0
# The spread of each of two steps along the line between two neighbours, as a multiple of its length.
DRIFT = 0.42
# A real row weighs as much as this many made-up ones.
REAL_WEIGHT = 16
# Stray rows in a chunk.
STRAYS = 32


@dataclass(frozen=True, eq=False)
class Lessons:
    """Rows as the values of `inputs`, packed in `words` by block of 64 inputs and by row."""

    inputs: Inputs
    words: Array
    labels: Array
    weights: Array
    classes: int


def make_lessons(problem: Problem, schema: Schema, teacher: Teacher) -> Lessons:
    features = len(schema.features)
    parents = problem.sample(min(PARENTS[0], max(PARENTS[1] // features, 20 * problem.classes)))
    real = at_most(problem, max(min(REAL_ROWS, 2 * MADE_UP[1] // features), len(parents)), "Annealing")
    breeder = _Breeder(parents, schema, teacher, _masses(problem, parents))
    # An SVM's work on a row grows with its features, and with its pairs of classes.
    work = max(features, problem.classes**2 // 16)
    chunks = max(min(MADE_UP[0] - len(real), MADE_UP[1] // work, OFFSPRING * len(real)) // CHUNK, 4)

    sampled = [breeder.breed(chunk) for chunk in range(chunks, chunks + 3)]
    levels, labels = map(np.concatenate, zip(*sampled, strict=True))
    inputs = choose_inputs(levels, labels, schema.widths, problem.seed)

    def made_up(chunk: Ints) -> Array:
        levels, labels = breeder.breed(int(chunk[0]))
        return np.column_stack([inputs.words(levels), labels])

    def given(rows: Ints) -> Array:
        return np.column_stack([inputs.words(schema.levels(real.table.take(rows))), real.y[rows]])

    # Weightless copies of the first real row fill the last word of each bit plane.
    padding = np.zeros(-len(real) % 64, np.int64)
    filled = np.append(np.arange(len(real)), padding)
    rows = np.vstack([map_rows(made_up, np.arange(chunks), 1), map_rows(given, filled, CHUNK)])
    masses = REAL_WEIGHT * len(real) * _masses(problem, real)
    weights = np.concatenate([np.ones(chunks * CHUNK), masses, padding])
    words, labels = np.ascontiguousarray(rows[:, :-1].T), rows[:, -1].astype(np.int32)
    return Lessons(inputs, words, labels, (weights / weights.sum()).astype(np.float32), problem.classes)


def _masses(problem: Problem, sample: Problem) -> Floats:
    """Weights of a sample's rows, in total 1, that give each class its weight in the whole problem."""
    counts, weights = np.bincount(problem.y), np.zeros(problem.classes)
    for label, weight in class_weights(problem.y).items():
        weights[label] = weight * counts[label]
    masses = weights[sample.y] / np.bincount(sample.y)[sample.y]
    return masses / masses.sum()


class _Breeder:
    """Makes rows by crossing a row with a near neighbour, and moving it as its neighbours differ."""

    def __init__(self, parents: Problem, schema: Schema, teacher: Teacher, masses: Floats) -> None:
        self.table, self.seed = parents.table, parents.seed
        self.schema, self.teacher, self.masses = schema, teacher, masses
        seen = np.where(np.isfinite(self.table.values), self.table.values, np.nan)
        self.low, self.high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        self.whole = ~np.any(np.abs(seen - np.rint(seen)) > 0, axis=0)
        self.numeric = ~np.isin(np.arange(seen.shape[1]), list(self.table.categories))
        levels = schema.levels(self.table).astype(np.float64)
        self.neighbours = _neighbours((levels - levels.mean(axis=0)) * scales(levels, standard=False))
        # The ends of fields that lie beyond the rows seen: a feature, its column, the last value, the end.
        self.gaps = [
            (index, feature.column, last[feature.column], end)
            for index, feature in enumerate(schema.features)
            if feature.codes is None and not feature.marks_missing
            for last, end in ((self.low, 0), (self.high, 2**feature.width - 1))
            if np.abs(levels[:, index] - end).min() > 2**feature.width / 4
        ]

    def breed(self, chunk: int) -> tuple[Ints, Ints]:
        """The levels and labels of one chunk of rows, which depend on its number and the seed alone."""
        random, values = np.random.default_rng([self.seed, chunk]), self.table.values
        shape = (CHUNK, values.shape[1])
        first = random.choice(len(values), CHUNK, p=self.masses)
        second, third = self.neighbours[first, random.integers(self.neighbours.shape[1], size=(2, CHUNK))]
        rows = np.where(random.random(shape, np.float32) < CROSSOVER, values[second], values[first])
        with np.errstate(invalid="ignore", over="ignore"):
            spread = np.nan_to_num(np.abs(values[first] - values[third]), posinf=0) * self.numeric
            rows += spread * random.uniform(0, NOISE, (CHUNK, 1)) * random.standard_normal(shape, np.float32)
            # Neighbours differ in the ways that real rows vary, with many columns moving together.
            for _ in range(2):
                a, b = self.neighbours[first, random.integers(self.neighbours.shape[1], size=(2, CHUNK))]
                step = np.nan_to_num(values[a] - values[b], posinf=0, neginf=0) * self.numeric
                rows += step * random.normal(0, DRIFT, (CHUNK, 1))
        rows = np.clip(np.where(self.whole, np.rint(rows), rows), self.low, self.high)

        # A stray row has one level beyond all that were seen, and the label of the nearest one seen.
        strays = [self.gaps[at] for at in random.integers(len(self.gaps), size=STRAYS if self.gaps else 0)]
        for row, (_, column, last, _) in enumerate(strays):
            rows[row, column] = last
        table = replace(self.table, values=rows)
        levels = self.schema.levels(table)
        for row, (feature, _, _, end) in enumerate(strays):
            levels[row, feature] += round(random.random() * (end - levels[row, feature]))
        return levels, self.teacher(table)


def _neighbours(points: Floats) -> Ints:
    """Each row's nearest rows, itself among them."""
    # Small whole coordinates make every distance exact, so no order of summation can change the result.
    grid = np.rint(points * 100).clip(-500, 500)
    halves, count = (grid**2).sum(axis=1) / 2, min(NEIGHBOURS + 1, len(points))
    return map_rows(
        lambda rows: np.sort(np.argpartition(halves - rows @ grid.T, count - 1)[:, :count]), grid, 256
    )
