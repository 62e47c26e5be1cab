import shutil
from pathlib import Path

import numpy as np

import robolens
from tests.support.datasets import write_dataset

SAMPLES = Path(__file__).with_name("samples")
_RAMP = np.arange(10.0)[:, None]
SAMPLED = {id: {"action": _RAMP * (id + 1), "observation.state": _RAMP - id * 2} for id in range(5)}
"""The episodes that `review-1-notes.jsonl` was written for."""


def on_disk(root, path=None):
    return dict(robolens.open_review(root, path).marks)


def rewrite(root, episodes, **options):
    """Replace the rows in place, as another tool would. `episodes` is a list, numbered from 0."""
    shutil.rmtree(root / "data")
    new = write_dataset(root.with_name("rewritten"), dict(enumerate(episodes)), **options)
    shutil.copytree(new, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.rmtree(new)


def files_with(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
