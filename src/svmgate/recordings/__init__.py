"""Recordings as users keep them: folders of WAV files, tables or NumPy arrays, or one long log."""

from svmgate.data.sources.folder import files_of
from svmgate.recordings.reading import read_for, read_model_recordings, read_recordings
from svmgate.recordings.recording import Recording, Recordings, Samples

__all__ = [
    "Recording",
    "Recordings",
    "Samples",
    "files_of",
    "read_for",
    "read_model_recordings",
    "read_recordings",
]
