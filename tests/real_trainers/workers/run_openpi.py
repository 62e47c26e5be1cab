"""Reads datasets with openpi's loader and transforms."""

import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from serving import serve, stacked
from torchcodec.decoders import VideoDecoder  # noqa: F401 - fails here if FFmpeg's libraries are missing

# openpi pins a commit of LeRobot that is not on PyPI. In the next release, lerobot.common is lerobot.
if not find_spec("lerobot.common"):
    for module in ("", ".datasets", ".datasets.lerobot_dataset"):
        sys.modules[f"lerobot.common{module}"] = import_module(f"lerobot{module}")
    sys.modules["lerobot"].common = sys.modules["lerobot"]

from openpi import transforms
from openpi.shared import normalize
from openpi.training import data_loader
from openpi.training.config import DataConfig


def samples(
    root,
    cameras=(),
    assets=None,
    delta_mask=(),
    quantiles=False,
    horizon=2,
    every=1,
    state="observation.state",
    action="action",
):
    """Each frame before and after the transforms, which scale it by `assets`/norm_stats.json if given."""
    keys = {"state": state, "actions": action, "prompt": "prompt"}
    repack = transforms.RepackTransform(keys | {key: key for key in cameras})
    deltas = transforms.DeltaActions(transforms.make_bool_mask(*delta_mask) or None)
    config = DataConfig(
        repo_id=root,  # LeRobot joins this to its home folder, which an absolute path replaces
        norm_stats=normalize.load(assets) if assets else {},
        repack_transforms=transforms.Group(inputs=[repack, as_arrays]),
        data_transforms=transforms.Group(inputs=[deltas]),
        use_quantile_norm=quantiles,
        action_sequence_keys=[action],
        prompt_from_task=True,
    )
    dataset = data_loader.create_torch_dataset(config, horizon, model_config=None)
    read = []
    for row in range(0, len(dataset), every):
        item = dataset[row]
        normalized = data_loader.transform_dataset([item], config)[0]
        sample = {"state": item[state], "action": item[action], "task": item["prompt"]}
        if assets:
            sample |= {"normalized/state": normalized["state"], "normalized/action": normalized["actions"]}
        for key in cameras:
            picture = normalized[key]
            if picture.dtype.kind == "f":  # a camera, and not an array of bytes
                picture = (picture.transpose(1, 2, 0) * 255).round().astype(np.uint8)
            sample[f"pictures/{key}"] = picture
        read.append(sample)
    return stacked(read)


def as_arrays(item):
    """Copies, as a robot's input transform makes. DeltaActions writes into them."""
    return {key: np.asarray(value).copy() for key, value in item.items()}


if __name__ == "__main__":
    serve(samples)
