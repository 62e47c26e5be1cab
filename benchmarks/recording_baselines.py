"""Reads a recording's numbers with its own library, and computes nothing: `python FILE FORMAT FOLDER`."""

import sys
from pathlib import Path


def robomimic(root: Path) -> list:
    import h5py

    with h5py.File(root / "a.hdf5") as file:
        names = ("actions", "obs/joint_pos", "obs/joint_vel")
        return [demo[name][()] for demo in file["data"].values() for name in names]


def aloha(root: Path) -> list:
    import h5py

    arrays = []
    for path in root.iterdir():
        with h5py.File(path) as file:
            arrays += [file[name][()] for name in ("action", "observations/qpos", "observations/qvel")]
    return arrays


def zarr(root: Path) -> list:
    from zarr import open_group

    group = open_group(root, mode="r")
    return [group[name][:] for name in ("meta/episode_ends", "data/state", "data/action")]


def rlds(root: Path) -> list:
    sys.modules["torch"] = None  # tfrecord imports it where it is installed, which would flatter us
    from tfrecord.reader import tfrecord_loader

    wanted = dict.fromkeys(("steps/action", "steps/observation/state"), "float")
    return [
        each for shard in root.glob("arm/*.tfrecord*") for each in tfrecord_loader(str(shard), None, wanted)
    ]


def mcap(root: Path) -> list:
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore

    store, arrays = get_typestore(Stores.LATEST), []
    for path in root.iterdir():
        with Reader(path) as bag:
            arrays += [
                store.deserialize_cdr(data, topic.msgtype).position for topic, _, data in bag.messages()
            ]
    return arrays


sqlite, rlds_pictures = mcap, rlds

if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
