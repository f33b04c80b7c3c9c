"""Set an alarm's threshold from the scores of normal rows that the model never saw."""

import math

import numpy as np
from scipy.special import betaincinv

from svmgate.base.arrays import Floats, Ints

# How sure it is that false alarms stay within twice the share asked, plus one point.
CONFIDENCE = 0.997
# The highest scores, whose spread says how fast the tail falls.
TAIL_ROWS = 10
# Strays score this many times as high as the rest, and lie this many times the rest's tail beyond it.
STRAY_RATIO, STRAY_GAP = 1.5, 6


def strays(scores: Floats, share: float) -> Ints:
    """The rows, up to `share` of them, whose positive scores stand too far above the rest to be normal."""
    order = np.argsort(-scores)
    for count in range(min(int(share * len(scores)), len(scores) - 2 * TAIL_ROWS), 0, -1):
        least, tail = scores[order[count - 1]], scores[order[count : count + TAIL_ROWS]]
        if least > max(STRAY_RATIO * tail[0], tail[0] + STRAY_GAP * np.mean(tail - tail[-1])):
            return order[:count]
    return order[:0]


def threshold(scores: Floats, share: float) -> float:
    """The score that `share` of new normal rows exceed, or fewer where the rows are too few to tell.

    The share above the k-th highest of n scores follows Beta(k, n + 1 - k), whatever their distribution.
    Where even the highest leaves too much, the threshold goes beyond it along an exponential tail.
    """
    falling, count, limit = np.sort(scores)[::-1], len(scores), 2 * share + 0.01
    ranks = np.arange(1, np.clip(share * (count + 1), 1, count) // 1 + 1)
    worst = betaincinv(ranks, count + 1 - ranks, CONFIDENCE)
    if worst[0] <= limit:
        return float(np.interp(limit, worst, falling[: len(worst)]))
    # So few rows may show a tail half as long as it is.
    tail = falling[:TAIL_ROWS]
    return float(tail[0] + 2 * np.mean(tail - tail[-1]) * math.log(worst[0] / limit))
