"""Time columns: where they jump, and the rate that they show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svmgate.base.arrays import Array, Floats
from svmgate.base.errors import BadInput

# One lost sample is no jump.
JUMP = 2.5
# Sensors of one kind run on oscillators that differ by this much.
TOLERANCE = 0.02
_DAY = 86_400
_UNITS = {
    "ns|nsecs?|nanos|nanoseconds?": 1e-9,
    "[uµμ]s|usecs?|micros|microseconds?": 1e-6,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "min|minutes?": 60.0,
}
STAMP = re.compile(r"(.*?)(?<![\d:])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?)|([.,]\d+))?(?![\d:])")


@dataclass(frozen=True)
class Rate:
    """A file's samples a second, give or take the share `error`. A WAV file's is exact."""

    path: Path
    value: float
    error: float = 0.0

    def fits(self, rate: float) -> bool:
        return abs(self.value / rate - 1) <= (self.error + TOLERANCE if self.error else 1e-4)


def stamp_seconds(stamps: Sequence[str], codes: Floats) -> Floats:
    """Seconds that step as the stamps do. Dates are only told apart, so their spelling does not matter."""
    dates: dict[str, int] = {}
    parsed = np.full((len(stamps) + 1, 2), np.nan)
    for at, match in enumerate(map(STAMP.match, stamps)):
        if match:
            date, first, second, seconds, fraction = match.groups()
            # A spreadsheet shows a fine time as minutes and seconds.
            clock = (float(first) * 60 + int(second)) * (1 if fraction else 60)
            clock += float((seconds or fraction or "0").replace(",", "."))
            parsed[at] = dates.setdefault(date, len(dates)), clock
    day, time = parsed[np.nan_to_num(codes, nan=-1).astype(np.int64)].T
    known = ~np.isnan(time)
    midnights = (np.diff(day[known]) != 0) | (np.diff(time[known]) < -_DAY / 2)
    time[known] += _DAY * np.append(0, np.cumsum(midnights))
    return time


def ticks(values: Floats) -> bool:
    """Whether the values rise as a clock does that may repeat itself or start again."""
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps > 0).sum() > 8 * (steps < 0).sum())


def ticks_evenly(values: Floats, least: int = 8) -> bool:
    """Whether they rise in like steps. Fewer than the `least` may do so by chance."""
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < least or (steps > 0).mean() < 0.95:
        return False
    low, high = np.quantile(steps, [0.25, 0.75])
    return bool(high <= 2 * low)


def counts(values: Floats) -> bool:
    return len(values) > 8 and (np.diff(values) == 1).mean() > 0.9


def jumps(times: Floats) -> Array:
    """For each sample but the first, whether time went back or skipped ahead to it."""
    known = np.flatnonzero(~np.isnan(times))
    steps, found = np.diff(times[known]), np.zeros(len(times), dtype=bool)
    if (steps > 0).any():
        # Not the median, since samples may arrive in bursts.
        usual = np.quantile(steps[steps > 0], 0.95, method="lower")
        found[known[1:]] = (steps < 0) | (steps > JUMP * usual)
    return found[1:]


def pace(path: Path, times: Floats, breaks: Array) -> Rate | None:
    """Samples for each unit of time. It is measured from tick to tick, as a coarse clock repeats itself."""
    stretch = np.append(0, np.cumsum(jumps(times) | breaks))
    known = np.flatnonzero(~np.isnan(times))
    edges = known[1:][np.diff(times[known]) != 0]
    within = np.diff(stretch[edges]) == 0
    samples, spans = np.diff(edges)[within], np.diff(times[edges])[within]
    if not len(spans) or spans.sum() <= 0:
        return None
    value = samples.sum() / spans.sum()
    # Jitter cancels within a stretch, which leaves that of its two ends.
    error = 3 * np.std(spans * value - samples) * np.sqrt(stretch[-1] + 1) / samples.sum()
    return Rate(path, float(value), float(error) + 1e-6)


def unit(name: str, times: Floats) -> float | None:
    """The seconds in a unit of time, by the words of the column's name, or by the size of a Unix time."""
    for spellings, seconds in _UNITS.items():
        if re.search(rf"\b(time|timestamp)?({spellings})\b", name):
            return seconds
    sizes = (size for size in (1.0, 1e-3, 1e-6, 1e-9) if 0.9e9 < np.nanmin(times) * size < 2.5e9)
    return next((size for size in sizes if np.nanmedian(np.diff(times)) * size <= 60), None)


def common_rate(rates: list[Rate], given: float | None, source: str, unit: str = "Hz") -> float | None:
    """The rate that all files have, which must be the one `given` by `source`, if any."""
    if not rates:
        return given
    if given is None:
        middle = sorted(rates, key=lambda rate: rate.value)[len(rates) // 2]
        best = min((rate for rate in rates if rate.fits(middle.value)), key=lambda rate: rate.error)
        # The roundest number that the measurement allows.
        rounded = (float(f"{middle.value:.{digits}g}") for digits in range(1, 18))
        error = max(middle.error, abs(best.value / middle.value - 1))
        given = next(value for value in rounded if abs(value / middle.value - 1) <= error)
        source = f"{middle.path} has"
    if odd := next((rate for rate in rates if not rate.fits(given)), None):
        raise BadInput(
            f"{odd.path} has a rate of {odd.value:,.6g} {unit}, but {source} {given:,.6g} {unit};"
            " all recordings must have one rate"
        )
    return given
