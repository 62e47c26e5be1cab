from contextlib import contextmanager

import pytest

import robolens
from tests.support.datasets import write_dataset


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "arm")


@pytest.fixture
def review(root):
    return robolens.open_review(root)


@pytest.fixture
def colleague(tmp_path):
    """A block in which the user has another account and another data folder."""

    @contextmanager
    def block():
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ROBOLENS_DATA", str(tmp_path / "colleague"))
            patch.setenv("LOGNAME", "colleague")
            yield

    return block
