import pytest

from tests.support.norms import write_arm


@pytest.fixture
def arm(tmp_path):
    return write_arm(tmp_path / "arm")
