"""A window for a test bench that was given none. Plain noise would get `?`, which hides the classifier."""

import numpy as np

from svmgate.base.arrays import Ints
from svmgate.models.frontend import filters
from svmgate.models.frontend.features import LOG_BITS, FrontEnd

# Rounds for each draw of noise, and the samples to spend on all draws.
ROUNDS, MOST_DRAWS, MOST_SAMPLES = 12, 16, 1 << 22


def familiar_window(front: FrontEnd) -> Ints:
    """Noise, equalised until each channel's signs lie within the bounds, or as near to them as it comes."""
    rng, length, tops = np.random.default_rng(0), front.windows.length, (1 << front.schema.widths) - 1
    order = np.argsort(centres := filters.centres(front.bands))
    octaves = np.log2(np.maximum(np.fft.rfftfreq(length), 0.5 / length))
    low, high = np.moveaxis(front.bounds, 2, 0)
    best, least = np.zeros((length, front.channels), np.int64), np.full(front.channels, np.inf)
    for _ in range(np.clip(MOST_SAMPLES // (ROUNDS * best.size), 1, MOST_DRAWS)):
        noise = np.fft.rfft(rng.normal(size=best.shape), axis=0)
        # In octaves: each channel's span as a share of its field, and then the gain of each band.
        gains = np.zeros((front.channels, 1 + len(centres)))
        for _ in range(ROUNDS):
            curves = [np.interp(octaves, np.log2(centres[order]), own[1:][order]) for own in gains]
            wave = np.fft.irfft(noise * 2 ** np.transpose(curves), length, axis=0)
            wave = (wave - wave.min(axis=0)) / np.maximum(np.ptp(wave, axis=0), 1e-9) - 0.5
            levels = np.rint(tops * (0.5 + wave * 2 ** gains[:, 0].clip(max=0))).astype(np.int64)
            signs = front.hear_all([levels]).signs[0]
            outside = np.abs(signs.clip(low, high) - signs).sum(axis=1)
            best[:, outside < least], least = levels[:, outside < least], np.minimum(outside, least)
            if not least.any():
                return best
            wanted = signs.clip(low + (high - low) / 4, high - (high - low) / 4)
            gains += (wanted - signs)[:, : gains.shape[1]] / 2**LOG_BITS
    return best
