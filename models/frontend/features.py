"""The front end of a model: each window's features, and whether it is like any in training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from svmgate.base.arrays import Array, Ints, check_table, require
from svmgate.base.errors import BadInput
from svmgate.models.frontend import filters
from svmgate.models.frontend.filters import FLAT, OTHER_SLOTS, SAMPLE_BITS, TOTAL
from svmgate.models.frontend.windows import Windows
from svmgate.models.schema import Schema

FEATURE_BITS = 8
# A logarithm has this many fraction bits.
LOG_BITS = 3
# With the gain cancelled, what lies this many octaves below the window's span counts as silence.
FLOOR_OCTAVES = 9
MAX_CHANNEL_BITS = 16
STATISTICS = ("mean", "greatest", "least")
# A recording is read in pieces of this many values.
PIECE_VALUES = 1 << 16


def logarithm(values: Ints) -> Ints:
    """Mitchell's: the leading one's place, above the bits that follow it. Small values stay as they are."""
    dropped = np.maximum(np.frexp(values)[1] - LOG_BITS - 1, 0)
    return (dropped << LOG_BITS) + (values >> dropped)


def by_channels(samples: Any) -> Any:
    """One channel may come as a plain list."""
    return np.asarray(samples)[:, None] if np.ndim(samples) == 1 else samples


class Heard(NamedTuple):
    """Of some windows: the sums as windows by channels by slots by frames, and the signs of a fault."""

    sums: Ints
    signs: Ints

    @staticmethod
    def joined(parts: Iterable[Heard]) -> Heard:
        return Heard(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """`schema` has a field for each channel, and `rate` is in hertz. See `filters` for `bands` and slots.

    For each channel and frame, the features are the logarithms of the span, of each band's energy and of the
    steps. If `relative`, they count from the window's span, which cancels the gain. Then come as many of
    the `STATISTICS` as `scales` has a shift and an offset for, by channel.

    A window's signs are the logarithms of its blocks' greatest span, energies, steps and flat, with the
    energies and steps counted from the span. Flat is not: the larger a live signal's steps, the more rarely
    it stands still after one, so only clipping makes that sum large. The window is unknown if a sign lies
    outside its `bounds`, which are by channel and sign.
    """

    schema: Schema
    rate: float | None
    windows: Windows
    bands: Ints
    relative: bool
    scales: Ints
    bounds: Ints

    def __post_init__(self) -> None:
        channels, count, top = self.channels, len(self.bands), filters.MAX_SHIFT
        require(self.schema.widths.max() <= MAX_CHANNEL_BITS, f"a channel has up to {MAX_CHANNEL_BITS} bits")
        check_table("bands", self.bands, (count, 4), [0, 0, -1, 0], [top, top, 1, filters.MAX_Q])
        require(count and filters.is_stable(self.bands).all(), "every band must be stable")
        require(self.state_reach < 1 << 31, "a band's gain is too great")
        statistics = min(self.statistics, len(STATISTICS))
        check_table("scales", self.scales, (channels, statistics, 2), [1, -256], [40, 1 << 40])
        check_table("bounds", self.bounds, (channels, self.slots + TOTAL, 2), -1024, 1024)

    @property
    def channels(self) -> int:
        return len(self.schema.features)

    @property
    def slots(self) -> int:
        """The words of a channel's record."""
        return len(self.bands) + OTHER_SLOTS

    @property
    def statistics(self) -> int:
        return self.scales.shape[1]

    @property
    def logged(self) -> range:
        """The slots whose logarithms are features."""
        return range(int(self.relative), self.slots + FLAT)

    @property
    def floor(self) -> int:
        """What a relative logarithm is raised by, so that silence is 0."""
        return round((FLOOR_OCTAVES - np.log2(self.windows.frame)) * 2**LOG_BITS)

    @property
    def features(self) -> int:
        return self.channels * (len(self.logged) + self.statistics) * self.windows.frames

    @cached_property
    def state_reach(self) -> int:
        return max(filters.reach(*band) for band in self.bands.tolist())

    @cached_property
    def names(self) -> tuple[str, ...]:
        unit = " Hz" if self.rate else " of the rate"
        bands = [f"{centre * (self.rate or 1):.4g}{unit}" for centre in filters.centres(self.bands)]
        kinds = [*["span", *bands, "steps"][self.logged.start :], *STATISTICS[: self.statistics]]
        frames = [f", frame {at}" * (self.windows.frames > 1) for at in range(self.windows.frames)]
        return tuple(f"{name}: {kind}{at}" for name in self.schema.columns for kind in kinds for at in frames)

    def pieces(self, recording: Any) -> Iterator[Ints]:
        """The levels of a recording, which is anything whose slices are samples by channels."""
        if not len(recording):
            raise BadInput("the recording has no samples")
        step = PIECE_VALUES // self.channels + 1
        for start in range(0, len(recording), step):
            yield self.schema.levels(by_channels(recording[start : start + step]))

    def sample_levels(self, recording: Any) -> Ints:
        """All `pieces` of a recording at once."""
        return np.concatenate(list(self.pieces(recording)))

    def hear(self, pieces: Iterable[Ints]) -> Iterator[Heard]:
        """The windows that each piece of one recording's levels completes, if it does."""
        windows, bands = self.windows, np.ascontiguousarray(self.bands.T, np.int32)
        state = np.zeros((self.channels, 4, len(self.bands)), np.int32)
        shifts = (SAMPLE_BITS - self.schema.widths[:, None]).astype(np.int32)
        record = np.zeros((self.channels, self.slots), np.int64)
        kept, passed = np.empty((self.channels, 0, self.slots), np.int64), 0
        for levels in _filled(pieces, windows.length):
            samples = np.ascontiguousarray(levels.T, np.int32) << shifts
            if not passed:
                # The filters start at rest on the first sample, so that an offset rings none of them.
                state[:, 0] = state[:, 2] = samples[:, :1]
            ends, wanted = windows.ends(passed, passed + len(levels))
            new = [
                filters.sum_blocks(own, ends, bands, *rest)
                for own, *rest in zip(samples, state, record, strict=True)
            ]
            kept, passed = np.concatenate([kept, np.array(new)[:, wanted]], axis=1), passed + len(levels)
            starts = np.arange(0, kept.shape[1] - windows.blocks + 1, windows.hop_blocks)
            for some in batched(
                starts, 16 * PIECE_VALUES // (record.size * windows.blocks) + 1, strict=False
            ):
                yield self._heard(kept[:, np.add.outer(some, range(windows.blocks))].transpose(1, 0, 3, 2))
            kept = kept[:, len(starts) * windows.hop_blocks :]

    def _heard(self, blocks: Ints) -> Heard:
        signs = logarithm(blocks[:, :, :TOTAL].max(axis=3))
        signs[:, :, 1:-1] -= signs[:, :, :1]
        return Heard(blocks.reshape(*blocks.shape[:3], self.windows.frames, -1).sum(axis=4), signs)

    def hear_all(self, recordings: Iterable[Ints]) -> Heard:
        """All windows of whole recordings."""
        return Heard.joined(part for levels in recordings for part in self.hear([levels]))

    def levels(self, heard: Heard) -> Ints:
        """Windows by features, as the classifier takes them."""
        logs = logarithm(heard.sums[:, :, self.logged.start : self.logged.stop])
        if self.relative:
            logs += self.floor - heard.signs[:, :, :1, None]
        shifts, offsets = np.moveaxis(self.scales[:, :, None], 3, 0)
        plain = (heard.sums[:, :, TOTAL:][:, :, : self.statistics] >> shifts) - offsets
        return np.concatenate([logs, plain], axis=2).reshape(len(logs), -1).clip(0, 2**FEATURE_BITS - 1)

    def unknown(self, heard: Heard) -> Array:
        return ((heard.signs < self.bounds[..., 0]) | (heard.signs > self.bounds[..., 1])).any(axis=(1, 2))


def _filled(pieces: Iterable[Ints], length: int) -> Iterator[Ints]:
    """The pieces that are not empty, and then their last sample until there are `length`."""
    last = None
    for last in filter(len, pieces):
        length -= len(last)
        yield last
    if last is not None and length > 0:
        yield np.broadcast_to(last[-1], (length, last.shape[1]))
