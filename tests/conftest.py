from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference fits, which may not be redistributed with the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data and reference fits (../shared) are not beside this checkout")
    return SHARED
