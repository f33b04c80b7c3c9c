"""Band-pass filters of adders and shifts, and what is summed of a channel over each block.

A band is Chamberlin's state-variable filter:

    low += f * band;  high = x - low - band / Q;  band += f * high

with `f = 2**-a + sign * 2**-b` and `Q = 2**q`, as a row `a, b, sign, q`. Every shift rounds down.
"""

from functools import cache
from itertools import product

import numpy as np

from svmgate.base.arrays import Array, Floats, Ints
from svmgate.base.compiled import compiled

# Each channel is brought to this many bits, so the filters keep at least four below a 16-bit sample.
SAMPLE_BITS, FRACTION_BITS = 20, 4
FULL = (1 << SAMPLE_BITS - FRACTION_BITS) - 1
MAX_SHIFT, MAX_Q = 7, 4
# A filter is stable while f * (f + 2 / Q) is below 4, and its gain grows without bound near there.
STABLE = 3.8
# A broad band lies above this share of the rate, where sharp ones are scarce.
HIGHEST, TOP_BAND = 0.4, (0, 1, 1, 1)

# A block's record has its span (greatest less least) and each band's sum of magnitudes, and then these:
# the sum of its steps, that of the steps after which it stands still, the sum of its samples,
# its greatest sample, and how far its least is below FULL.
STEPS, FLAT, TOTAL, GREATEST, DEPTH = range(-5, 0)
OTHER_SLOTS = 6


def coefficients(bands: Ints) -> tuple[Floats, Floats]:
    """Each band's f and 1 / Q."""
    a, b, sign, q = bands.T
    return 2.0**-a + sign * 2.0**-b, 2.0**-q


def is_stable(bands: Ints) -> Array:
    f, damping = coefficients(bands)
    return (f > 0) & (f * (f + 2 * damping) < STABLE)


def centres(bands: Ints) -> Floats:
    """Where each band's gain is greatest, as a share of the sample rate."""
    f, damping = coefficients(bands)
    return np.arccos(1 - np.minimum(f * f / np.sqrt(np.maximum(4 - 4 * f * damping, 1e-9)), 2)) / (2 * np.pi)


def bank(count: int, q: int, lowest: float) -> Ints:
    """The top band, and others at about even ratios from there down to the share `lowest` of the rate."""
    shifts = range(MAX_SHIFT + 1)
    rows = [(a, a, 0, q) for a in shifts] + [
        (*row, q) for row in product(shifts, shifts, (1, -1)) if row[0] < row[1]
    ]
    choices = np.array(rows)[is_stable(np.array(rows))]
    choices = choices[np.unique(centres(choices), return_index=True)[1]]
    choices = choices[centres(choices) < HIGHEST]
    chosen = [np.array(TOP_BAND)]
    for wanted in np.geomspace(centres(choices).max(), lowest, count - 1):
        nearest = np.abs(np.log(centres(choices) / wanted)).argmin()
        chosen.append(choices[nearest])
        choices = np.delete(choices, nearest, axis=0)
    return np.array(chosen)[np.argsort(-centres(np.array(chosen)))]


@cache
def reach(a: int, b: int, sign: int, q: int) -> int:
    """No state of a band, nor any sum on the way to one, is ever larger than this.

    It is the sum of the magnitudes of the responses to a sample and to each rounding, over all time.
    """
    f, damping = 2.0**-a + sign * 2.0**-b, 2.0**-q
    step = np.array([[1, f], [-f, 1 - f * f - f * damping]])
    # By column: a sample less the first, an error in `low` and an error in `band`.
    responses = np.array([[0, 1, 0], [f, -f, 1]])[None]
    while np.abs(step).max() > 1e-9:
        responses, step = np.concatenate([responses, step @ responses]), step @ step
    low, band = np.abs(responses).sum(axis=0) @ [1 << SAMPLE_BITS, 2, 4]
    return int(low + band * max(damping, 1) + (2 << SAMPLE_BITS))


def energy_shift(q: int) -> int:
    """A band's magnitude is summed in halves of a 16-bit step, less its gain at its centre."""
    return FRACTION_BITS - 1 + q


@compiled
def sum_blocks(samples: Array, ends: Ints, bands: Array, state: Array, record: Ints) -> Ints:
    """The record of one channel at each of `ends`. What follows the last stays in `record`.

    `bands` has a column a band. `state` has each one's low and band, and then the last sample and step.
    """
    count = bands.shape[1]
    records = np.empty((len(ends), len(record)), np.int64)
    # Arrays made here overlap no other, so the loop over bands vectorises.
    first, second, sign, q = bands[0].copy(), bands[1].copy(), bands[2].copy(), bands[3].copy()
    lows, swings, energies = state[0].copy(), state[1].copy(), record[1 : 1 + count].copy()
    before, step, start = state[2, 0], state[3, 0], 0
    for segment in range(len(ends) + 1):
        stop = ends[segment] if segment < len(ends) else len(samples)
        steps, flat, total, greatest, depth = record[STEPS:]
        for at in range(start, stop):
            sample = samples[at]
            for n in range(count):
                swing, a, b = swings[n], first[n] & 7, second[n] & 7
                low = np.int32(lows[n] + (swing >> a) + sign[n] * (swing >> b))
                high = np.int32(sample - low - (swing >> (q[n] & 7)))
                swing = np.int32(swing + (high >> a) + sign[n] * (high >> b))
                lows[n], swings[n] = low, swing
                energies[n] += abs(np.int32(swing >> (q[n] + FRACTION_BITS - 1 & 7)))
            flat += step * (sample == before)
            level, step = sample >> FRACTION_BITS, abs(sample - before >> FRACTION_BITS)
            steps, total, before = steps + step, total + level, sample
            greatest, depth = max(greatest, level), max(depth, FULL - level)
        record[0], record[1 : 1 + count] = greatest + depth - FULL, energies
        record[STEPS], record[FLAT], record[TOTAL] = steps, flat, total
        record[GREATEST], record[DEPTH] = greatest, depth
        if segment < len(ends):
            records[segment] = record
            record[:], energies[:], start = 0, 0, stop
    state[0], state[1], state[2, 0], state[3, 0] = lows, swings, before, step
    return records
