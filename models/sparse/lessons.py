"""The rows that the network learns from: the real ones, and many more that a teacher labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmgate.models.arrays import Array, Floats, Ints, map_rows
from svmgate.models.problem import Problem
from svmgate.models.schema import Schema
from svmgate.models.sparse.inputs import Inputs, choose_inputs
from svmgate.models.sparse.teacher import scales
from svmgate.models.table import Table
from svmgate.models.tuning import class_weights

Teacher = Callable[[Table], Ints]

# The most rows, and the most cells of the table, that are made up and that they are made from.
MADE_UP = (1 << 18, 1 << 26)
PARENTS = (14_000, 1 << 22)
REAL_ROWS = 1 << 19
CHUNK = 4096
NEIGHBOURS = 8
# A real row weighs as much as this many made-up ones.
REAL_WEIGHT = 24
# The share of made-up rows that have one feature anywhere in its field.
STRAYS = 0.02
NOISE, JITTER, MIX, VARY, SWAP = 0.5, 0.0, 0.4, 0.0, 0.0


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
    real = problem.sample(max(min(REAL_ROWS, 2 * MADE_UP[1] // features), len(parents)))
    breeder = _Breeder(parents, schema, teacher, _masses(problem, parents))
    chunks = max(min(MADE_UP[0] - len(real), MADE_UP[1] // features) // CHUNK, 4)

    sampled = [breeder.breed(chunk) for chunk in range(chunks, chunks + 3)]
    inputs = choose_inputs(*map(np.concatenate, zip(*sampled, strict=True)), schema.widths, problem.seed)

    def made_up(chunk: Ints) -> Array:
        levels, labels = breeder.breed(int(chunk[0]))
        return np.column_stack([inputs.words(levels), labels])

    def given(rows: Ints) -> Array:
        return np.column_stack([inputs.words(schema.levels(real.table.take(rows))), real.y[rows]])

    # Weightless copies of the first real row fill the last word of each bit plane.
    padding = np.zeros(-len(real) % 64, np.int64)
    rows = np.vstack(
        [
            map_rows(made_up, np.arange(chunks), 1),
            map_rows(given, np.append(np.arange(len(real)), padding), CHUNK),
        ]
    )
    weights = np.concatenate(
        [np.ones(chunks * CHUNK), REAL_WEIGHT * len(real) * _masses(problem, real), padding]
    )
    words = np.ascontiguousarray(rows[:, :-1].T)
    return Lessons(
        inputs,
        words,
        rows[:, -1].astype(np.int32),
        (weights / weights.sum()).astype(np.float32),
        problem.classes,
    )


def _masses(problem: Problem, sample: Problem) -> Floats:
    """Weights of a sample's rows, in total 1, that give each class its weight in the whole problem."""
    counts, weights = np.bincount(problem.y), np.zeros(problem.classes)
    for label, weight in class_weights(problem.y).items():
        weights[label] = weight * counts[label]
    masses = weights[sample.y] / np.bincount(sample.y)[sample.y]
    return masses / masses.sum()


class _Breeder:
    """Makes rows by crossing a row with a near neighbour and adding noise of the local spread."""

    def __init__(self, parents: Problem, schema: Schema, teacher: Teacher, masses: Floats) -> None:
        self.table, self.seed = parents.table, parents.seed
        self.schema, self.teacher, self.masses = schema, teacher, masses
        values = self.table.values
        seen = np.where(np.isfinite(values), values, np.nan)
        self.low, self.high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        self.whole = ~np.any(np.abs(seen - np.rint(seen)) > 0, axis=0)
        self.numeric = ~np.isin(np.arange(values.shape[1]), list(self.table.categories))
        levels = schema.levels(self.table).astype(np.float64)
        self.neighbours = _neighbours((levels - levels.mean(axis=0)) * scales(levels, standard=False))
        self.spread = np.nan_to_num(np.nanstd(seen, axis=0))

    def breed(self, chunk: int) -> tuple[Ints, Ints]:
        """The levels and labels of one chunk of rows, which depend on its number and the seed alone."""
        random, values = np.random.default_rng([self.seed, chunk]), self.table.values
        shape = (CHUNK, values.shape[1])
        first = random.choice(len(values), CHUNK, p=self.masses)
        second, third = self.neighbours[first, random.integers(self.neighbours.shape[1], size=(2, CHUNK))]
        rows = np.where(random.random(shape, np.float32) < MIX, values[second], values[first])
        if SWAP:
            rows = np.where(
                random.random(shape, np.float32) < SWAP,
                values[random.integers(len(values), size=CHUNK)],
                rows,
            )
        with np.errstate(invalid="ignore", over="ignore"):
            spread = (
                np.nan_to_num(NOISE * np.abs(values[first] - values[third]), posinf=0) + JITTER * self.spread
            )
            rows += (
                spread
                * self.numeric
                * random.standard_normal(shape, np.float32)
                * (1 + VARY * random.uniform(-1, 1, (CHUNK, 1)))
            )
        rows = np.clip(np.where(self.whole, np.rint(rows), rows), self.low, self.high)
        table = replace(self.table, values=rows)
        levels, labels = self.schema.levels(table), self.teacher(table)
        # A level beyond all that were seen gets the answer of the nearest one seen.
        strays = np.arange(round(STRAYS * CHUNK))
        return levels, labels


def _neighbours(points: Floats) -> Ints:
    """Each row's nearest rows, itself among them."""
    # Small whole coordinates make every distance exact, so no order of summation can change the result.
    grid = np.rint(points * 100).clip(-500, 500)
    halves, count = (grid**2).sum(axis=1) / 2, min(NEIGHBOURS + 1, len(points))
    return map_rows(
        lambda rows: np.sort(np.argpartition(halves - rows @ grid.T, count - 1)[:, :count]), grid, 256
    )
