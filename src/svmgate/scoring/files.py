"""Score a model on a file of rows, or on a folder of recordings."""

from typing import Any

from svmgate.base.files import PathLike
from svmgate.data import Dataset, read_all
from svmgate.models.model import Model
from svmgate.recordings import Recording, read_model_recordings
from svmgate.scoring.scores import score
from svmgate.scoring.windows import score_recordings


def score_file(model: Model, path: PathLike) -> tuple[dict[str, Any], Dataset | list[Recording]]:
    """The scores, and what they were taken on."""
    if model.front:
        recordings = read_model_recordings(path, model).items
        return score_recordings(model, recordings) | {
            "scored_on": "windows of the test recordings"
        }, recordings
    rows = read_all(path, model)
    return score(model, rows.table, rows.y) | {"scored_on": "rows of the test file"}, rows
