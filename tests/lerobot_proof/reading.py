"""Runs in LeRobot's environment: saves all that it reads of each folder to FOLDER.npz."""

import sys
from importlib.metadata import version

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

print(f"lerobot {version('lerobot')}", flush=True)
for root in sys.argv[1:]:
    dataset = LeRobotDataset(
        "proof/copy", root, delta_timestamps={"action": [0, 2 / 30]}, video_backend="pyav"
    )
    items = [dataset[row] for row in range(len(dataset))]
    read = {key: np.stack([np.asarray(item[key]) for item in items]) for key in items[0]}
    read["action"], read["ahead"] = read["action"][:, 0], read["action"][:, 1]
    for key, figures in dataset.meta.stats.items():
        read |= {f"stats/{key}/{name}": np.asarray(values) for name, values in figures.items()}
    np.savez(f"{root}.npz", **read)
