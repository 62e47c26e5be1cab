"""GR00T takes our exports with our config and our statistics."""

import json
from dataclasses import replace

import numpy as np
import pytest

import robolens
from robolens.embodiments.gr00t.export import config_text, modality_text
from tests.real_trainers.episodes import (
    EPISODES,
    LENGTHS,
    TASKS,
    TRIMMED,
    assert_same_frames,
    column,
    export,
    frames_of,
    windows,
)
from tests.support.awkward import MODALITY
from tests.support.damage import edit_info, edit_rows
from tests.support.datasets import CAMERA, snapshot, write_dataset

HORIZON = 4


@pytest.fixture
def source(tmp_path):
    root = write_dataset(tmp_path / "source", EPISODES, tasks=TASKS, cameras=[CAMERA])
    (root / "meta/modality.json").write_text(MODALITY)
    return root


def with_our_files(root, relative):
    """Write the modality file, a config in which those groups are relative, and the statistics."""
    dataset = robolens.open_dataset(root)
    found = robolens.load_embodiment(dataset)
    actions = tuple(replace(each, state=each.name, relative=each.name in relative) for each in found.actions)
    embodiment = replace(found, actions=actions, action_steps=tuple(range(HORIZON)), inferred=False)
    (config := root.with_name("config.py")).write_text(config_text(dataset, embodiment))
    (root / "meta/modality.json").write_text(modality_text(dataset, embodiment))
    robolens.norm_gr00t(root, "NEW_EMBODIMENT", config=config)
    assert robolens.check(root, trainer="gr00t", embodiment=config).ok
    return config


def scaled(values, low, high):
    return np.clip((values - low) / (high - low) * 2 - 1, -1, 1)


def assert_normalized(samples, relative):
    """Dimensions in `relative` go by each step's min and max over whole windows; the rest by quantiles."""
    state, action = column(TRIMMED, "observation.state"), windows(TRIMMED, HORIZON)
    expected = scaled(state, *np.quantile(state, [0.01, 0.99], axis=0))
    np.testing.assert_allclose(samples["normalized/state"], expected, atol=1e-4)
    expected = scaled(action, *np.quantile(action[:, 0], [0.01, 0.99], axis=0))
    deltas = action - state[:, None]
    whole = deltas[[frame + HORIZON <= frames.stop for _, frames in TRIMMED for frame in frames]]
    expected[..., relative] = scaled(deltas, whole.min(axis=0), whole.max(axis=0))[..., relative]
    np.testing.assert_allclose(samples["normalized/action"], expected, atol=1e-4)


def test_gr00t_reuses_our_statistics_and_gives_the_expected_values(gr00t, source, tmp_path):
    config = with_our_files(copy := export(source, tmp_path / "copy", TRIMMED, "v2.1"), {"arm"})
    ours = {
        name: json.loads((copy / "meta" / name).read_text()) for name in ("stats.json", "relative_stats.json")
    }
    samples = gr00t.call("samples", root=copy, config=config)
    assert_same_frames(samples, TRIMMED, "top")
    assert_normalized(samples, relative=[0, 1])
    for name, content in ours.items():  # GR00T removes the entries that it has no use for
        kept = json.loads((copy / "meta" / name).read_text())
        assert kept == {key: content[key] for key in kept}
    before = snapshot(copy)
    assert robolens.norm_gr00t(copy, "NEW_EMBODIMENT", config=config, check=True).findings.ok
    assert snapshot(copy) == before


def test_we_accept_the_statistics_that_gr00t_computes(gr00t, source, tmp_path):
    config = with_our_files(copy := export(source, tmp_path / "copy", TRIMMED, "v2.1"), {"arm"})
    for name in ("stats.json", "relative_stats.json"):
        (copy / "meta" / name).unlink()
    assert_normalized(gr00t.call("samples", root=copy, config=config), relative=[0, 1])
    assert robolens.norm_gr00t(copy, "NEW_EMBODIMENT", config=config, check=True).findings.ok


def test_a_column_of_one_wide_lists_can_be_a_relative_action(gr00t, tmp_path):
    keys = {"state": "observation.state", "action": "action"}
    parts = {
        id: {key: each[key][:, :2] for key in keys.values()}
        | {f"{key}.gripper": each[key][:, 2:] for key in keys.values()}
        for id, each in EPISODES.items()
    }
    source = write_dataset(tmp_path / "source", parts, tasks=TASKS)
    modality = {
        side: {
            "arm": {"start": 0, "end": 2},
            "gripper": {"start": 0, "end": 1, "original_key": f"{key}.gripper"},
        }
        for side, key in keys.items()
    }
    (source / "meta/modality.json").write_text(json.dumps(modality))
    config = with_our_files(copy := export(source, tmp_path / "copy", TRIMMED, "v2.1"), {"gripper"})
    samples = gr00t.call("samples", root=copy, config=config)
    assert_same_frames(samples, TRIMMED)
    assert_normalized(samples, relative=[2])


def test_each_frame_keeps_its_sub_task_after_a_trim(gr00t, source, tmp_path):
    def text(id, frame):
        return f"step {frame // 6} of {id}"

    def annotate(lines):
        for id, line in enumerate(lines):
            starts = range(0, LENGTHS[id], 6)
            line["sub_tasks"] = [
                {"start": at, "end": min(at + 6, LENGTHS[id]), "text": text(id, at)} for at in starts
            ]

    edit_rows(source / "meta/episodes.jsonl", annotate)
    copy = export(source, tmp_path / "copy", TRIMMED, "v2.1")
    # With a longer horizon, GR00T picks at random between the two texts near a boundary.
    samples = gr00t.call("samples", root=copy, language="sub_task", horizon=1)
    assert samples["task"].tolist() == [text(*each) for each in frames_of(TRIMMED)]


@pytest.mark.parametrize("suffix", ["npz", "npy"])
def test_each_frame_keeps_its_mask_after_a_trim(gr00t, source, suffix, tmp_path):
    template = f"masks/chunk-{{episode_chunk:03d}}/{{mask_key}}/episode_{{episode_index:06d}}.{suffix}"
    edit_info(source, mask_path=template)
    for id, length in enumerate(LENGTHS):
        path = source / template.format(episode_chunk=0, mask_key="cube", episode_index=id)
        path.parent.mkdir(parents=True, exist_ok=True)
        masks = np.array([[[id, frame]] * 2 for frame in range(length)], "u1")
        (np.savez if suffix == "npz" else np.save)(path, masks)
    samples = gr00t.call("samples", root=export(source, tmp_path / "copy", TRIMMED, "v2.1"), masks=["cube"])
    np.testing.assert_array_equal(samples["masks/cube"][:, 0], frames_of(TRIMMED))
