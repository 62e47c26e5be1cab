"""A format that robolens does not know. Its episodes live in memory, and its file only says which to make.

This file is also a plug-in, for a server that is started with it.
"""

import numpy as np

import robolens
from tests.support.datasets import CAMERA, arm_episodes, paint, stamp

LENGTHS = (40, 44, 38, 42, 41, 39, 43, 40, 42, 41)
REVERSED, NOT_A_NUMBER, FEW_PICTURES, SPIKE = 1, 3, 5, 7


def episodes(faulty):
    made = arm_episodes(LENGTHS)
    for id, episode in made.items():
        frames = np.arange(LENGTHS[id])
        pictures = np.array([paint(stamp(id, frame)) for frame in frames])
        episode |= {"timestamp": frames / 30, CAMERA: pictures, "task": f"Task {id % 2}"}
    if faulty:
        made[REVERSED]["timestamp"] = made[REVERSED]["timestamp"][::-1]
        made[NOT_A_NUMBER]["action"][12, 1] = np.nan
        made[FEW_PICTURES][CAMERA] = made[FEW_PICTURES][CAMERA][:30]
        made[SPIKE]["observation.state"][20, 2] += 1.5
    return made


class MemoryFormat(robolens.Format):
    name = "memory"

    def detect(self, path):
        return path.suffix == ".memory"

    def open(self, path):
        return robolens.ArrayDataset(episodes(path.stem == "faulty").values(), fps=30)


if __name__.startswith("plugin_"):  # a test that imports it registers it for itself
    robolens.register(MemoryFormat)
