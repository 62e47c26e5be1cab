"""A Panel app with the Gallery alone: `--args VIDEO EPISODES` gives that many episodes of one video."""

import sys
from pathlib import Path

import numpy as np

import robolens
from benchmarks.player_data import SMALL_FRAMES

film, count = Path(sys.argv[1]), int(sys.argv[2])
paths = np.random.default_rng(0).normal(0, 0.1, (count, SMALL_FRAMES, 1)).cumsum(axis=1).astype("f4")
dataset = robolens.ArrayDataset([{"observation.state": each, "front": film} for each in paths], fps=30)
robolens.explore(dataset, "gallery").servable()
