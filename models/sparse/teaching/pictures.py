"""Rows that are made up by shifting and warping pictures."""

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.compiled import compiled
from svmgate.models.fitting.problem import Problem
from svmgate.models.schema import Schema

# How far a pixel moves down and across, in sides of the picture: one standard deviation of each term of a
# polynomial in its place (u, v), where both run from -1 to 1. The terms are 1, u, v, uu, uv and vv.
WARP = np.array([[0.7, 1.2, 1.5, 1, 1, 1], [0.7, 1.5, 1.2, 1, 1, 1]]) / 28
# One standard deviation of the logarithm of the brightness.
GAIN = 0.15
# Each picture has these multiplied by a number from this range, since some sets are far better aligned.
STRENGTHS = (0.15, 1.0)


class Warper:
    """Makes pictures of known classes. `masses` are the parents' chances."""

    def __init__(self, parents: Problem, schema: Schema, masses: Floats) -> None:
        assert parents.image
        self.parents, self.schema, self.masses, self.shape = parents, schema, masses, parents.image

    def rows(self, random: np.random.Generator, count: int) -> tuple[Ints, Ints]:
        """Levels and labels."""
        chosen = random.choice(len(self.parents), count, p=self.masses)
        pictures = self.schema.real(self.parents.table.take(chosen)).reshape(count, *self.shape)
        sides = np.array(self.shape[:2])[:, None] * (np.array(self.shape[:2])[:, None] > 1)
        strengths = random.uniform(*STRENGTHS, count)
        moves = random.normal(0, strengths[:, None, None] * WARP * sides)
        warped = _warp(pictures, moves, np.exp(random.normal(0, strengths * GAIN)))
        return self.schema.quantise(warped.reshape(count, -1)), self.parents.y[chosen]


@compiled
def _warp(pictures: Array, moves: Array, gains: Array) -> Array:
    """Each pixel is read from its moved place, between its four neighbours. The edges go on for ever."""
    count, height, width, channels = pictures.shape
    warped = np.empty_like(pictures)
    for at in range(count):
        picture, down, across = pictures[at], moves[at, 0], moves[at, 1]
        for row in range(height):
            u = (2 * row + 1) / height - 1
            for column in range(width):
                v = (2 * column + 1) / width - 1
                y = min(max(row + _moved(down, u, v), 0.0), height - 1.0)
                x = min(max(column + _moved(across, u, v), 0.0), width - 1.0)
                top, left = np.uint64(y), np.uint64(x)
                bottom, right = np.uint64(min(y + 1, height - 1)), np.uint64(min(x + 1, width - 1))
                for channel in range(channels):
                    upper, lower = picture[top, left, channel], picture[bottom, left, channel]
                    upper += (x - left) * (picture[top, right, channel] - upper)
                    lower += (x - left) * (picture[bottom, right, channel] - lower)
                    warped[at, row, column, channel] = gains[at] * (upper + (y - top) * (lower - upper))
    return warped


@compiled(forceinline=True)
def _moved(terms: Array, u: float, v: float) -> float:
    bend = terms[3] * (u * u - 1 / 3) + terms[4] * u * v + terms[5] * (v * v - 1 / 3)
    return terms[0] + terms[1] * u + terms[2] * v + bend
