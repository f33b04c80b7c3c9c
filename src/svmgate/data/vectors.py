"""Embeddings."""

from pathlib import Path

import numpy as np

from svmgate.models.arrays import Array
from svmgate.models.files import PathLike


def read_vectors(path: PathLike) -> Array:
    if Path(path).suffix == ".npy":
        return np.load(path).astype(np.float32)
    if Path(path).suffix == ".fvecs":
        words = np.fromfile(path, "<i4")
        return words.reshape(-1, words[0] + 1)[:, 1:].view("<f4").copy()
    return np.loadtxt(path, dtype=np.float32)
