"""Reads datasets with GR00T's loader and normalises them with its processor."""

import json
import runpy
from pathlib import Path

import numpy as np
from gr00t.configs.data.embodiment_configs import MODALITY_CONFIGS
from gr00t.data.dataset.sharded_single_step_dataset import ShardedSingleStepDataset, extract_step_data
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.state_action.state_action_processor import StateActionProcessor
from gr00t.data.stats import generate_rel_stats, generate_stats
from gr00t.data.types import ModalityConfig
from serving import serve, stacked
from torchcodec.decoders import VideoDecoder  # noqa: F401 - fails here if FFmpeg's libraries are missing

BUILT_IN = dict(MODALITY_CONFIGS)


def samples(root, config=None, tag="NEW_EMBODIMENT", language=None, masks=(), horizon=2, every=1):
    """What the trainer makes of each frame, scaled as by default. Groups are joined in the config's order.

    As when training starts, GR00T first computes the statistics that are absent or have the wrong
    fingerprint. Without a `config` file, the config takes everything that `meta/modality.json` names.
    """
    tag = EmbodimentTag[tag]
    MODALITY_CONFIGS.clear()
    MODALITY_CONFIGS.update(BUILT_IN)
    if config:
        runpy.run_path(config)
    elif tag.value not in BUILT_IN:
        MODALITY_CONFIGS[tag.value] = config_of_everything(Path(root), horizon)
    modalities = dict(MODALITY_CONFIGS[tag.value])
    if language:
        modalities["language"] = ModalityConfig([0], [language])
    if masks:
        modalities["mask"] = ModalityConfig([0], masks)
    generate_stats(root)
    generate_rel_stats(root, tag)
    loader = ShardedSingleStepDataset(root, tag, modalities).episode_loader
    statistics = {tag.value: loader.get_dataset_statistics()}
    processor = StateActionProcessor(
        {tag.value: modalities}, statistics, use_percentiles=True, use_relative_action=True
    )
    read = []
    for position in range(len(loader)):
        episode = loader[position]
        for frame in range(0, len(episode), every):
            step = extract_step_data(episode, frame, modalities, tag, allow_padding=True)
            state, action = processor.apply(step.states, step.actions, tag.value)
            sample = {"state": joined(step.states)[-1], "normalized/state": joined(state)[-1]}
            sample |= {"action": joined(step.actions), "normalized/action": joined(action), "task": step.text}
            sample |= {f"pictures/{key}": pictures[-1] for key, pictures in step.images.items()}
            read.append(sample | {f"masks/{key}": each[0] for key, each in (step.masks or {}).items()})
    return stacked(read)


def config_of_everything(root, horizon):
    names = json.loads((root / "meta/modality.json").read_bytes())
    language = [f"annotation.{name}" for name in names.get("annotation", ())] or ["task"]
    config = {name: ModalityConfig([0], list(names[name])) for name in ("state", "video") if names.get(name)}
    action = ModalityConfig(list(range(horizon)), list(names["action"]))
    return config | {"action": action, "language": ModalityConfig([0], language[:1])}


def joined(groups):
    return np.concatenate(list(groups.values()), axis=-1)


if __name__ == "__main__":
    serve(samples)
