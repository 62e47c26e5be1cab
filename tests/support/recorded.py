"""Synthetic recordings in HDF5, Zarr and RLDS, each laid out as its makers' recorder does it.

Every writer takes `arm_episodes`, and paints each picture with its episode and frame.
"""

import io
import json
import zipfile

import h5py
import numpy as np
import zarr
from PIL import Image

from tests.support.datasets import paint, stamp

SIZE = (32, 48)
STATE, ACTION = "observation.state", "action"


class Trap:
    """Unpickling it creates the file `path`."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def errors(result):
    return {(each.check, each.episodes) for each in result.findings if each.severity == "error"}


def film(id, count):
    return np.array([paint(stamp(id, frame), SIZE) for frame in range(count)])


def encoded(picture, format="JPEG"):
    Image.fromarray(picture).save(file := io.BytesIO(), format)
    return file.getvalue()


def write_robomimic(
    path, episodes, cameras=True, environment=None, masks=None, success=None, **data_attributes
):
    """Its state is `obs/joint_pos`. `success` has the attribute of each demo."""
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs.update(env_args=json.dumps(environment or {"env_name": "Lift"}), **data_attributes)
        for id, rows in episodes.items():
            demo = data.create_group(f"demo_{id}")
            demo.attrs.update(num_samples=len(rows[ACTION]), **({"success": success[id]} if success else {}))
            demo["actions"], demo["obs/joint_pos"] = rows[ACTION], rows[STATE]
            demo["obs/joint_vel"] = np.gradient(rows[STATE], axis=0)
            if cameras:
                demo["obs/agentview_image"] = film(id, len(rows[ACTION]))
        for name, ids in (masks or {}).items():
            file[f"mask/{name}"] = np.array([f"demo_{id}" for id in ids], "S")
    return path


def write_aloha(root, episodes, pictures=film, compress=False):
    """With `compress`, RGB pictures go through OpenCV's encoder as if they were BGR, and are padded."""
    root.mkdir(exist_ok=True)
    for id, rows in episodes.items():
        with h5py.File(root / f"episode_{id}.hdf5", "w") as file:
            file.attrs.update(sim=False, compress=compress)
            file["action"], file["observations/qpos"] = rows[ACTION], rows[STATE]
            file["observations/qvel"] = np.gradient(rows[STATE], axis=0)
            if pictures is None:
                continue
            frames = pictures(id, len(rows[ACTION]))
            if compress:
                files = [np.frombuffer(encoded(each[..., ::-1].copy()), "u1") for each in frames]
                file["compress_len"] = np.array([list(map(len, files))], "f4")
                frames = np.array([np.pad(each, (0, max(map(len, files)) + 9 - len(each))) for each in files])
            file.create_dataset("observations/images/cam_high", data=frames, chunks=(1, *frames.shape[1:]))
    return root


def write_replay(path, episodes, cameras=True, version=2, rows=37, **more):
    """`more` are further arrays, or dictionaries of the keywords that create them."""
    arrays = {
        name: np.concatenate([each[key] for each in episodes.values()])
        for name, key in (("state", STATE), ("action", ACTION))
    }
    if cameras:
        arrays["img"] = np.concatenate([film(id, len(each[ACTION])) for id, each in episodes.items()])
    root = zarr.open_group(path, mode="w", zarr_format=version)
    data = root.create_group("data")
    for name, values in (arrays | more).items():
        if values is not None:
            options = values if isinstance(values, dict) else {"data": values}
            data.create_array(name, **{"chunks": (rows, *options["data"].shape[1:])} | options)
    ends = np.cumsum([len(each[ACTION]) for each in episodes.values()])
    root.create_group("meta").create_array("episode_ends", data=ends)
    return path


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in folder.rglob("*"):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path


def tensor(*shape, dtype="float32", encoding="none"):
    return {"tensor": {"shape": {"dimensions": list(map(str, shape))}, "dtype": dtype, "encoding": encoding}}


def image(*shape, dtype="uint8"):
    return {"image": {"shape": {"dimensions": list(map(str, shape))}, "dtype": dtype}}


TEXT = {"text": {}}


def write_rlds(root, splits, shard_episodes=2):
    """`splits` has each split's episodes, and an episode each leaf's description and values, by its name."""
    from tfrecord.writer import TFRecordWriter

    root.mkdir(parents=True)
    tree, listed = {}, []
    for name, (spec, _) in next(iter(splits.values()))[0].items():
        *groups, leaf = name.split("/")
        node = tree
        for group in groups:
            inner = {"featuresDict": {"features": {}}}
            node = node.setdefault(
                group, {"sequence": {"feature": inner, "length": "-1"}} if group == "steps" else inner
            )
            node = node.get("sequence", {}).get("feature", node)["featuresDict"]["features"]
        node[leaf] = spec
    for split, episodes in splits.items():
        shards = [episodes[at : at + shard_episodes] for at in range(0, len(episodes), shard_episodes)]
        listed.append({"name": split, "shardLengths": [str(len(each)) for each in shards]})
        for at, shard in enumerate(shards):
            writer = TFRecordWriter(str(root / f"arm-{split}.tfrecord-{at:05}-of-{len(shards):05}"))
            for episode in shard:
                writer.write({name: _entry(values) for name, (_, values) in episode.items()})
            writer.close()
    (root / "features.json").write_text(json.dumps({"featuresDict": {"features": tree}}))
    (root / "dataset_info.json").write_text(json.dumps({"name": "arm", "splits": listed}))
    return root


def rlds_episode(id, rows, cameras=True):
    count, width = rows[ACTION].shape
    pictures = (
        {"steps/observation/image": (image(*SIZE, 3), list(map(encoded, film(id, count))))} if cameras else {}
    )
    return pictures | {
        "steps/action": (tensor(width), rows[ACTION]),
        "steps/observation/state": (tensor(width), rows[STATE]),
        "steps/language_instruction": (TEXT, ["wave ✓".encode()] * count),
    }


def _entry(values):
    if isinstance(values, list):
        return values, "byte"
    return (
        (values.ravel().tolist(), "float")
        if values.dtype.kind == "f"
        else (values.ravel().astype(int).tolist(), "int")
    )
