"""Synthetic robots whose true pairing is known, and their poses by way of SciPy."""

import json

import numpy as np
from scipy.spatial.transform import Rotation

from robolens import open_dataset
from tests.support.datasets import write_dataset

STATE = "observation.state"
ARM_NAMES = ["shoulder", "elbow", "wrist", "gripper"]
ARM_MODALITY = {
    "state": {"arm": {"start": 0, "end": 3}, "gripper": {"start": 3, "end": 4}},
    "action": {"arm": {"start": 0, "end": 3}, "gripper": {"start": 3, "end": 4}},
}
CONFIG = """\
from gr00t.configs.data.embodiment_configs import MODALITY_CONFIGS, register_modality_config
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.types import ActionConfig, ActionFormat, ActionRepresentation, ActionType, ModalityConfig

KEYS = ["arm", "gripper"]
config = {
    "state": ModalityConfig(delta_indices=[0], modality_keys=KEYS, mean_std_embedding_keys=["arm"]),
    "action": ModalityConfig(
        delta_indices=list(range(8)),
        modality_keys=KEYS,
        action_configs=[
            ActionConfig(ActionRepresentation.RELATIVE, ActionType.NON_EEF, ActionFormat.DEFAULT),
            {"rep": "ABSOLUTE", "type": "NON_EEF", "format": "DEFAULT"},
        ],
    ),
}
register_modality_config(config, embodiment_tag=EmbodimentTag.NEW_EMBODIMENT)
"""


def moves(random, joints, frames=120):
    """The state and the action, `[frames, joints]`, of joints that wander and lag by two frames."""
    time = np.arange(frames + 2)[:, None, None] / 30
    waves = np.sin(time * random.uniform(1, 5, (joints, 3)) + random.uniform(0, 7, (joints, 3)))
    path = waves.sum(axis=2) * 0.2 + np.cos(np.arange(joints) * 2.0)
    return path[:-2] + random.normal(0, 0.002, (frames, joints)), path[2:]


def robot(root, episode, names=None, *, episodes=4, modality=None, **options):
    """An open dataset whose episodes are `episode(random)`: a state and an action, or features by key."""
    random = np.random.default_rng(0)
    made = [episode(random) for _ in range(episodes)]
    made = [
        each if isinstance(each, dict) else dict(zip((STATE, "action"), each, strict=True)) for each in made
    ]
    if isinstance(names, list):
        names = {STATE: names, "action": names}
    write_dataset(root, dict(enumerate(made)), names=names, **options)
    if modality:
        (root / "meta/modality.json").write_text(json.dumps(modality))
    return open_dataset(root)


def arm(root, modality=ARM_MODALITY, **options):
    """Three joints and a gripper, with the modality file that `CONFIG` goes with."""
    return robot(root, lambda random: moves(random, 4), ARM_NAMES, modality=modality, **options)


def written(position, rotation, pose):
    """`[frames, dims]` in the notation `pose`, from `[frames, 3]` and SciPy rotations."""
    if pose == "matrix":
        matrices = np.tile(np.eye(4), (len(position), 1, 1))
        matrices[:, :3, :3], matrices[:, :3, 3] = rotation.as_matrix(), position
        return matrices.reshape(-1, 16)
    turn = {
        "xyz_rot6d": lambda: rotation.as_matrix()[:, :2].reshape(-1, 6),
        "xyz_rotvec": rotation.as_rotvec,
        "xyz_quat_xyzw": lambda: rotation.as_quat(canonical=True),
        "xyz_quat_wxyz": lambda: rotation.as_quat(canonical=True, scalar_first=True),
        "xyz_euler": lambda: rotation.as_euler("xyz"),
        "xyz_euler_degrees": lambda: rotation.as_euler("xyz", degrees=True),
    }[pose]()
    return np.hstack([position, turn])


def tool_path(random, pose):
    """The state and the action of a tool that moves and turns. Quaternions flip sign at random."""
    both = [written(each[:, :3], Rotation.from_rotvec(2 * each[:, 3:]), pose) for each in moves(random, 6)]
    for each in both if "quat" in pose else ():
        each[:, 3:] *= random.choice([-1, 1], (len(each), 1))
    return both
