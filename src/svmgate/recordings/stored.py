"""Samples that stay on the disk. Each slice opens the file anew, so none is held open."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from svmgate.base.arrays import Array
from svmgate.base.errors import BadInput
from svmgate.data.formats.readers import reading
from svmgate.data.grid import MAX_CHANNELS

PCM_SCALE = 32768.0
# A writer that cannot seek declares about the largest size there is.
_UNKNOWN_SIZE = 0x7FFF0000


@dataclass(frozen=True)
class Sound:
    """A WAV file, whose loudest possible sample reads as `full_scale`."""

    path: Path
    length: int
    channels: int
    rate: float
    encoding: str
    full_scale: float = PCM_SCALE

    @classmethod
    def open(cls, path: Path) -> Self:
        with _sound_file(path) as file:
            # libsndfile reads what is left of a cut file, and says so only in its log.
            cut = re.search(r"(?m)^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info)
            if cut and int(cut[2]) < int(cut[1]) < _UNKNOWN_SIZE:
                raise BadInput(f"it is cut short, with {int(cut[2]):,} of {int(cut[1]):,} bytes of samples")
            if not file.frames:
                raise BadInput("it has no samples")
            return cls(path, file.frames, file.channels, float(file.samplerate), file.subtype)

    @property
    def floating(self) -> bool:
        return self.encoding in ("FLOAT", "DOUBLE")

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> Array:
        start, stop, step = rows.indices(self.length)
        count = max(stop - start, 0)
        whole = self.full_scale == PCM_SCALE and self.encoding in ("PCM_16", "PCM_U8", "PCM_S8")
        with _sound_file(self.path) as file:
            if file.seekable():
                file.seek(start)
            else:
                file.read(start, "int16")
            samples = file.read(count, "int16" if whole else "float64", always_2d=True)
            if len(samples) < count:
                raise BadInput(f"it is cut short after {start + len(samples):,} samples")
            return (samples if whole else _finite(samples, start) * self.full_scale)[::step]


@dataclass(frozen=True)
class Matrix:
    """A .npy file."""

    path: Path
    length: int
    channels: int

    @classmethod
    def open(cls, path: Path) -> Self:
        with reading(path):
            length, channels = _mapped(path).shape
            if not length * channels:
                raise BadInput("it has no samples")
            if channels > max(length, MAX_CHANNELS):
                raise BadInput(f"it has {length:,} rows of {channels:,}; save it transposed, a sample a row")
            return cls(path, length, channels)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> Array:
        with reading(self.path):
            samples = _mapped(self.path)[rows]
            if samples.dtype.newbyteorder("=") == np.int16:
                return np.array(samples, np.int16, order="C")
            return _finite(np.array(samples, np.float64, order="C"), rows.indices(self.length)[0])


@contextmanager
def _sound_file(path: Path) -> Iterator[Any]:
    import soundfile

    with reading(path), path.open("rb", buffering=0) as opened:
        try:
            # libsndfile closes a descriptor that it fails on, whatever it is told.
            with soundfile.SoundFile(os.dup(opened.fileno())) as file:
                yield file
        except soundfile.LibsndfileError as error:
            raise BadInput(f"it is damaged, or no sound file ({error.error_string.rstrip('.')})") from error


def _mapped(path: Path) -> Array:
    array = np.lib.format.open_memmap(path, "r")
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise BadInput(f"it must hold numbers, samples by channels; it holds {array.dtype} of {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def _finite(samples: Array, start: int) -> Array:
    if (infinite := np.isinf(samples)).any():
        raise BadInput(f"sample {start + int(infinite.any(axis=1).argmax()) + 1:,} is infinite")
    return samples
