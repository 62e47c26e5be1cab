"""Reads, records and merges datasets with LeRobot."""

from pathlib import Path

import numpy as np
import torch
from lerobot.configs.default import DatasetConfig
from lerobot.configs.train import TrainPipelineConfig
from lerobot.configs.types import FeatureType
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.dataset_tools import merge_datasets
from lerobot.datasets.factory import make_dataset
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.utils.collate import lerobot_collate_fn
from lerobot.utils.feature_utils import dataset_to_policy_features
from lerobot_lancedb.convert import convert
from serving import serve
from torch.utils.data import DataLoader
from torchcodec.decoders import VideoDecoder  # noqa: F401 - without it LeRobot would quietly use PyAV

REPO_ID = "synthetic/arm"


def samples(root, horizon=2, every=1, backend="torchcodec"):
    """What the trainer gives an ACT policy, before and after normalisation by mean and std."""
    policy = ACTConfig(chunk_size=horizon, n_action_steps=horizon, device="cpu")
    source = DatasetConfig(REPO_ID, root=root, video_backend=backend)
    dataset = make_dataset(TrainPipelineConfig(source, policy=policy))
    features = dataset_to_policy_features(dataset.meta.features)
    policy.output_features = {key: each for key, each in features.items() if each.type is FeatureType.ACTION}
    policy.input_features = {key: each for key, each in features.items() if key not in policy.output_features}
    if policy.robot_state_feature is None or policy.action_feature is None:
        raise KeyError("The policy has no state or no action.")
    normalize, _ = make_pre_post_processors(policy, dataset_stats=dataset.meta.stats)
    collate = lerobot_collate_fn if dataset.meta.has_language_columns else None
    rows = np.random.default_rng(0).permutation(range(0, len(dataset), every))  # training makes it seek
    read = []
    for batch in DataLoader(dataset, 8, sampler=rows.tolist(), collate_fn=collate):
        normalized = normalize({key: batch[key] for key in ("observation.state", "action")})
        arrays = {f"columns/{key}": value for key, value in batch.items() if isinstance(value, torch.Tensor)}
        for name, key in (("state", "observation.state"), ("action", "action")):
            arrays |= {name: batch[key], f"normalized/{name}": normalized[key]}
        for key, feature in policy.image_features.items():
            pictures = arrays.pop(f"columns/{key}")
            if tuple(pictures.shape[1:]) != tuple(feature.shape):
                raise ValueError(f"The policy expects {feature.shape} of {key}, and gets {pictures.shape}.")
            if pictures.is_floating_point() and key not in dataset.meta.depth_keys:
                pictures = (pictures * 255).round().byte()
            arrays[f"pictures/{key}"] = pictures.permute(0, 2, 3, 1)
        read.append(arrays | {"task": batch["task"]})
    stats = dataset.meta.stats or {}
    joined = {
        key: np.concatenate([np.asarray(arrays[key]) for arrays in read])[rows.argsort()] for key in read[0]
    }
    return joined | {f"stats/{key}/{name}": stats[key][name] for key in stats for name in stats[key]}


def record(root, episodes, codec, features=None):
    """Record the episodes in the npz files: as a new dataset of `features`, or after those that are there."""
    encoder = RGBEncoderConfig(vcodec=codec)
    if features:
        features = {key: {**entry, "shape": tuple(entry["shape"])} for key, entry in features.items()}
        dataset = LeRobotDataset.create(REPO_ID, 30, features, root, "test_arm", rgb_encoder=encoder)
    else:
        dataset = LeRobotDataset.resume(REPO_ID, root, rgb_encoder=encoder)
    for file in episodes:
        columns = dict(np.load(file))
        for frame, task in enumerate(columns.pop("task").tolist()):
            dataset.add_frame({key: values[frame] for key, values in columns.items()} | {"task": task})
        dataset.save_episode(parallel_encoding=False)
    dataset.finalize()


def merge(roots, out):
    merge_datasets([LeRobotDataset(REPO_ID, root) for root in roots], REPO_ID, Path(out))


def convert_to_lance(root, out):
    convert(Path(out), root=Path(root))


if __name__ == "__main__":
    serve(samples, record, merge, convert_to_lance)
