import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("GAZESCREEN_DATA")
    if not folder:
        pytest.skip("GAZESCREEN_DATA does not name the folder of reference data")
    return Path(folder)
