"""Adam on a linear model or one hidden layer, with the weights rounded as a core holds them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svmgate.base.arrays import Array, Floats

BATCH, RATE, DECAY, WARM_STEPS = 128, 0.01, 0.05, 50
# A linear model has no hidden layer to multiply its steps.
LINEAR_RATE = 0.03
# Steps between two choices of a layer's unit, and the shares of its largest weight that may be kept.
UNIT_STEPS, CLIPS = 100, np.geomspace(1, 0.1, 12)
NOISE_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Lesson:
    """Standardised `rows`, their `targets` and each one's `weight` in the loss, all as 32-bit floats.

    A row of `targets` is a value, a bit, or one-hot. `spreads` are the levels in a standardised unit.
    """

    rows: Array
    targets: Array
    weights: Array
    spreads: Floats
    regression: bool


@dataclass(frozen=True, eq=False)
class Rounded:
    """A layer over standardised values: `whole * unit` is a weight on the values as a core holds them."""

    whole: Array
    unit: float
    bias: Floats


class Descent:
    """A run of `steps` steps, which may be copied on the way to finish it in several precisions."""

    def __init__(self, lesson: Lesson, vectors: int, noise: float, steps: int, seed: int) -> None:
        self.lesson, self.steps, self.step = lesson, steps, 0
        self.rng = rng = np.random.default_rng(seed)
        features, sums = lesson.rows.shape[1], lesson.targets.shape[1]
        self.shapes = list(pairwise([features, vectors, sums] if vectors else [features, sums]))
        self.rate = RATE if vectors else LINEAR_RATE
        # One array holds all parameters, so that a step takes few calls however small the model is.
        size = sum((inputs + 1) * outputs for inputs, outputs in self.shapes)
        self.parameters, self.mean, self.square, self.decay = np.zeros((4, size), np.float32)
        for (weights, _), (decay, _) in zip(*map(self._layers, (self.parameters, self.decay)), strict=True):
            weights[:] = rng.normal(0, bool(vectors) * 0.5 / np.sqrt(len(weights)), weights.shape)
            decay[:] = DECAY
        live = np.isfinite(lesson.spreads)
        self.layers[0][0][~live] = 0
        self.live = live.astype(np.float32)[:, None]
        self.spreads = [np.where(live, lesson.spreads, 1).astype(np.float32)[:, None], np.ones((1, 1), "f4")]
        # Drawing noise would take longer than all the rest, so each step takes a stretch of this.
        self.noise = noise * rng.standard_normal(NOISE_VALUES + BATCH * features, np.float32)
        self.units = [1.0] * len(self.shapes)

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        return self._layers(self.parameters)

    def _layers(self, flat: Array) -> list[tuple[Array, Array]]:
        """Each layer's weights and biases, as views."""
        ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in self.shapes])
        parts = zip(np.split(flat, ends[:-1]), self.shapes, strict=True)
        return [(part[:-sums].reshape(inputs, sums), part[-sums:]) for part, (inputs, sums) in parts]

    def _whole(self, number: int, weights: Array, unit: float, bits: int) -> Array:
        whole = np.rint(weights / (self.spreads[number] * unit))
        return np.minimum(np.maximum(whole, -(2 ** (bits - 1)), out=whole), 2 ** (bits - 1) - 1, out=whole)

    def _held(self, number: int, weights: Array, unit: float, bits: int) -> Array:
        return self._whole(number, weights, unit, bits) * (self.spreads[number] * unit)

    def _unit(self, number: int, weights: Array, bits: int) -> float:
        """The unit that rounds and clips a layer's weights with the least error in its sums."""
        largest = float(np.abs(weights / self.spreads[number]).max()) or 1.0
        units = (CLIPS * largest / (2 ** (bits - 1) - 1)).tolist()
        return min(units, key=lambda unit: np.square(self._held(number, weights, unit, bits) - weights).sum())

    def run(self, until: int, bits: int | None) -> None:
        """Go on to step `until`, with weights of this many `bits`, or unrounded."""
        lesson, rng, start = self.lesson, self.rng, self.step
        gradient, size = np.zeros_like(self.parameters), BATCH * lesson.rows.shape[1]
        layers, slopes = self.layers, self._layers(gradient)
        for step in range(start + 1, until + 1):
            held = [weights for weights, _ in layers]
            if bits:
                # The last steps are short, and settle the weights on the units that they will keep.
                if step == start + 1 or ((step - start) % UNIT_STEPS == 0 and step < 0.9 * self.steps):
                    self.units = [self._unit(at, weights, bits) for at, weights in enumerate(held)]
                held = [self._held(at, weights, self.units[at], bits) for at, weights in enumerate(held)]
            batch, at = rng.integers(len(lesson.rows), size=BATCH), rng.integers(NOISE_VALUES)
            values = [lesson.rows.take(batch, axis=0) + self.noise[at : at + size].reshape(BATCH, -1)]
            if len(layers) > 1:
                values.append(np.maximum(values[0] @ held[0] + layers[0][1], 0))
            error = self._outputs(values[-1] @ held[-1] + layers[-1][1]) - lesson.targets.take(batch, axis=0)
            error *= lesson.weights.take(batch, axis=0)
            for number in reversed(range(len(layers))):
                np.matmul(values[number].T, error, out=slopes[number][0])
                error.sum(axis=0, out=slopes[number][1])
                if number:
                    error = error @ held[number].T * (values[number] > 0)
            np.multiply(slopes[0][0], self.live, out=slopes[0][0])
            self._update(gradient, step)
        self.step = until

    def _outputs(self, sums: Array) -> Array:
        """What is compared with the targets: values, or probabilities."""
        if self.lesson.regression:
            return sums
        if sums.shape[1] == 1:
            return 0.5 + 0.5 * np.tanh(0.5 * sums)
        # The floor keeps denormal numbers, which are slow, out of the gradients.
        odds = np.exp(np.maximum(sums - sums.max(axis=1, keepdims=True), -20))
        return odds / odds.sum(axis=1, keepdims=True)

    def _update(self, gradient: Array, step: int) -> None:
        rate = self.rate * min(step / WARM_STEPS, 2 * (1 - (step - 1) / self.steps), 1)
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient * gradient - self.square)
        change = self.mean / (np.sqrt(self.square / (1 - 0.99**step)) + 1e-6)
        self.parameters -= rate * (change + self.decay * self.parameters)

    def rounded(self, bits: int) -> list[Rounded]:
        """The layers, after a run with weights of this many `bits`."""
        layers = enumerate(zip(self.layers, self.units, strict=True))
        return [
            Rounded(self._whole(at, weights, unit, bits).astype(np.int16), unit, bias.astype(float))
            for at, ((weights, bias), unit) in layers
        ]
