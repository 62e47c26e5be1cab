import pytest

from robolens import open_dataset
from tests.support.explorer import write_spiked


@pytest.fixture
def spiked(tmp_path):
    return open_dataset(write_spiked(tmp_path / "spiked"))
