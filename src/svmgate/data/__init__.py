"""Data files as users have them: tables, logs, instruments' exports, arrays, and folders of them."""

from svmgate.data.columns import Columns
from svmgate.data.dataset import Dataset, describe
from svmgate.data.formats.readers import open_grid, reading
from svmgate.data.matching import read_all, read_rows, read_whole_rows
from svmgate.data.training import read_dataset, read_frame
from svmgate.data.vectors import read_vectors
from svmgate.models.words import label_indices

__all__ = [
    "Columns",
    "Dataset",
    "describe",
    "label_indices",
    "open_grid",
    "read_all",
    "read_dataset",
    "read_frame",
    "read_rows",
    "read_vectors",
    "read_whole_rows",
    "reading",
]
