import shutil

import pytest

from robolens import check
from tests.support.datasets import CAMERA, write_dataset


@pytest.fixture(scope="session")
def twins(tmp_path_factory):
    """Each kind of healthy dataset, written once and shown to have nothing wrong but its statistics."""
    made = {}

    def twin(version, cameras):
        if (version, cameras) not in made:
            root = write_dataset(tmp_path_factory.mktemp("twin"), version=version, cameras=cameras)
            findings = check(root)
            assert findings.ok
            expected = {"stats_missing", *(() if cameras else ["skipped"])}
            assert {f.check for f in findings} == expected, findings
            made[version, cameras] = root
        return made[version, cameras]

    return twin


@pytest.fixture
def healthy(twins, tmp_path):
    """A copy of a healthy twin, to spoil. It has episodes of 40, 55, 32 and 47 frames."""

    def copy(version="v2.1", video=False):
        return shutil.copytree(twins(version, (CAMERA,) if video else ()), tmp_path / "arm")

    return copy
