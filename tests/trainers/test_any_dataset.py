"""`norm` and `stats` on datasets that have no `meta/`: in memory, derived, and pooled."""

import numpy as np
import pytest

import robolens
from robolens import ArrayDataset, RobolensError, norm_gr00t, norm_lerobot, norm_openpi, norm_wallx
from robolens.datasets.derived import Subset, concatenate
from robolens.datasets.selection import Selection
from robolens.trainers.stored import stored_findings
from robolens.trainers.writing import SettingsConflictError
from tests.support.damage import only
from tests.support.norms import episodes_of, load, rows_of
from tests.support.robots import ARM_NAMES, STATE

NORMS = {
    "gr00t": norm_gr00t,
    "lerobot": norm_lerobot,
    "openpi": lambda dataset, **more: norm_openpi(dataset, horizon=4, delta_mask="3,-1", **more),
    "wallx": norm_wallx,
}


def in_memory(episodes, name="arm"):
    rows = [
        {STATE: each[STATE], "action": each["action"], "task": f"task {id % 2}"}
        for id, each in episodes.items()
    ]
    return ArrayDataset(rows, 30, name=name, names={STATE: ARM_NAMES, "action": ARM_NAMES})


def trimmed(dataset):
    return Subset(dataset, Selection((1, 3), {3: (10, 59)}))


@pytest.mark.parametrize("derive", [lambda dataset: dataset, trimmed], ids=["arrays", "subset"])
@pytest.mark.parametrize("trainer", NORMS)
def test_the_files_are_right_for_the_exported_copy(tmp_path, trainer, derive):
    dataset, out, copy = derive(in_memory(episodes_of())), tmp_path / "out", tmp_path / "arm"
    assert NORMS[trainer](dataset, output_dir=out).written
    assert NORMS[trainer](dataset, output_dir=out, check=True).findings.ok
    robolens.export_dataset(dataset, copy, format="v3.0" if trainer == "lerobot" else "v2.1")
    findings = NORMS[trainer](copy, output_dir=out, check=True).findings
    assert not [each for each in findings if each.check in ("stats_differ", "stats_missing", "stats_stale")]


def test_with_no_metadata_folder_the_error_asks_for_an_output_dir():
    for norm in (norm_gr00t, norm_lerobot):
        with pytest.raises(RobolensError, match=r"arm \(arrays\) has no folder .* --output-dir"):
            norm(in_memory(episodes_of()))


@pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)
def test_a_normalised_dataset_is_refused(tmp_path, norm):
    dataset = in_memory(episodes_of())
    dataset.is_normalized = True
    with pytest.raises(RobolensError, match="normalised already"):
        norm(dataset, output_dir=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_another_dataset_in_memory_does_not_replace_the_files(tmp_path):
    episodes = episodes_of()
    norm_lerobot(in_memory(episodes), output_dir=tmp_path)
    with pytest.raises(SettingsConflictError, match="another dataset, arm"):
        norm_lerobot(in_memory(episodes_of(seed=1)), output_dir=tmp_path)
    np.testing.assert_allclose(
        load(tmp_path / "stats.json")["action"]["max"], rows_of(episodes, "action").max(0)
    )


def test_findings_on_pooled_rows_give_the_stored_dataset_episode_and_frame(tmp_path):
    episodes = episodes_of(seed=1)
    episodes[3]["action"][20, 1] = np.nan
    episodes[3][STATE][30, 0] = 99
    datasets = [in_memory(episodes_of(), "a"), trimmed(in_memory(episodes, "b"))]
    norms = norm_openpi(datasets, tmp_path, horizon=1, allow_partial=True)
    for findings in (
        robolens.summarize(datasets).findings,
        stored_findings(concatenate(datasets)),
        norms.findings,
    ):
        found = only(findings, "non_finite")
        assert (found.dataset, found.episode, found.frames) == ("b", 3, (20, 20))
    found = only(norms.findings, "stretched_range")
    assert (found.dataset, found.episode, found.frames) == ("b", 3, (30, 30))
