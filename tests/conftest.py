import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=250)
settings.load_profile("seeded")

DATA = Path(os.environ.get("SVMGATE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of the project."""
    if not DATA.is_dir():
        pytest.skip(f"no public data sets in {DATA}; name their folder in SVMGATE_DATA")
    return DATA
