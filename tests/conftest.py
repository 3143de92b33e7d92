import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def corpus():
    """The folder of other people's data sets and models, which is not part of the repository."""
    folder = ROOT / os.environ.get("TEREK_CORPUS", "../shared")
    if not (folder / "data").is_dir():
        pytest.skip("set TEREK_CORPUS to a folder that holds data/ to run this test")
    return folder
