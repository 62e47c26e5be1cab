"""The signals from pictures, with colour cells. `tests/vision` has the same with the pretrained encoder."""

import json
from dataclasses import replace

import numpy as np
import pytest

from robolens import RobolensError, export_dataset, open_dataset, rank, running
from robolens.datasets.derived import Subset
from robolens.datasets.selection import Selection
from robolens.embeddings import encoder as encoders
from robolens.ranking.pictures import looking
from tests.support.datasets import CAMERA, arm_episodes, write_dataset
from tests.support.scenes import FRAMES, FRONT, HEIGHT, SIDE, WIDTH, filmed, reasons, takes

LAST = FRAMES - 1
DROPPED_AT = (70, 100)
# name: (how it is planted, the frame that shows it)
FAULTS = {
    "unusual_ending": ({"end": DROPPED_AT}, LAST),
    "unusual_start": ({"start": (135, 15)}, 0),
    "foreign": ({"intruder_at": 10}, 10),
    "blank_camera": ({"gain": (0, 0, 0)}, 0),
    "exposure": ({"gain": (0.35, 0.35, 0.35)}, None),
    "blur": ({"blur": 2.5}, None),
}
IDS = {name: 6 * at + 2 for at, name in enumerate(FAULTS)}
OVEREXPOSED = 39


@pytest.fixture(scope="module")
def planted():
    listed = [replace(each, start=(40 + each.start[0] / 20, 55 + each.start[1] / 20)) for each in takes(44)]
    for name, (fault, _) in FAULTS.items():
        listed[IDS[name]] = replace(listed[IDS[name]], **fault)
    listed[OVEREXPOSED].gain = (2.4, 2.4, 2.4)
    dataset = filmed(listed)
    return dataset, rank(dataset, pictures=True)


def test_each_fault_is_its_episodes_first_reason_and_no_other_is_flagged(planted):
    assert reasons(planted[1]) == {id: name for name, id in IDS.items()} | {OVEREXPOSED: "exposure"}
    assert planted[1].changes == ()


@pytest.mark.parametrize("name", FAULTS)
def test_a_reason_names_the_camera_the_frame_and_a_healthy_episode_to_compare_with(planted, name):
    finding, frame = planted[1].episode(IDS[name]).findings[0], FAULTS[name][1]
    assert finding.feature == FRONT
    assert "front" in finding.message
    assert f"frame {finding.frames[0]})" in finding.message
    assert frame is None or finding.frames == (frame, frame)
    assert finding.usual[0] not in planted[1].flagged
    assert finding.usual[1] == finding.frames[0]


def test_the_region_is_around_what_differs(planted):
    left, top, right, bottom = planted[1].episode(IDS["foreign"]).findings[0].region
    assert left < 30 / WIDTH < right < 0.5
    assert top < 12 / HEIGHT < bottom < 0.5


def test_a_faulty_camera_is_not_also_an_unusual_ending(planted):
    for name in ("blank_camera", "exposure", "blur"):
        assert [each.check for each in planted[1].episode(IDS[name]).findings] == [name]


def test_the_scores_stay_with_their_episodes_in_the_frame(planted):
    frame = planted[1].to_frame()
    assert (
        frame["unusual_ending"].drop(IDS["blank_camera"]).drop(OVEREXPOSED).idxmax() == IDS["unusual_ending"]
    )
    assert list(frame["score"]) == sorted(frame["score"], reverse=True)
    by_numbers = rank(planted[0]).to_frame()
    assert frame["spike"].to_dict() == by_numbers["spike"].to_dict()


def test_without_pictures_none_is_read_and_a_note_says_so(planted):
    ranking = rank(planted[0])
    assert (ranking.flagged, ranking.pictures) == ([], None)
    assert [each.check for each in ranking.findings] == ["no_pictures"]
    assert "no_pictures" not in [each.check for each in planted[1].findings]


def test_objects_that_start_anywhere_are_variety():
    assert rank(filmed(takes(40)), pictures=True).flagged == []


def test_an_ending_is_compared_with_those_of_its_task():
    listed = takes(32)
    for take in listed[::4]:
        take.task, take.end = "put the cube beside the plate", DROPPED_AT
    listed[5].end = DROPPED_AT
    assert reasons(rank(filmed(listed), pictures=True)) == {5: "unusual_ending"}


def test_episodes_that_fail_alike_do_not_excuse_each_other():
    listed = takes(40)
    for id in (3, 4, 20, 31):
        listed[id].end = DROPPED_AT
    ranking = rank(filmed(listed), pictures=True)
    assert sorted(ranking.flagged) == [3, 4, 20, 31]
    ids, distances = ranking.pictures.distances_from(20, FRONT, 1)
    assert sorted(ids[np.argsort(distances)][:4]) == [3, 4, 20, 31]


def test_a_camera_that_is_always_black_is_one_finding():
    ranking = rank(filmed([replace(each, gain=(0, 0, 0)) for each in takes(8)]), pictures=True)
    assert ranking.flagged == []
    assert [each.feature for each in ranking.findings if each.check == "blank_camera"] == [FRONT]


def test_chunks_and_workers_do_not_change_what_is_found(planted, monkeypatch):
    monkeypatch.setattr(looking, "_CHUNK_EPISODES", 22)
    with running(workers=1):
        assert reasons(rank(planted[0], pictures=True)) == reasons(planted[1])


def test_the_last_picture_of_a_trimmed_episode_is_the_last_one_kept():
    dataset = filmed(takes(20))
    ranking = rank(Subset(dataset, Selection(tuple(range(20)), {7: (2, LAST - 8)})), pictures=True)
    assert ranking.signals["unusual_ending"][[each.episode for each in ranking].index(7)] > 1


@pytest.fixture
def videos(tmp_path):
    listed = takes(14)
    listed[9].end = DROPPED_AT
    export_dataset(filmed(listed, (FRONT, SIDE)), tmp_path / "videos", format="v2.1")
    return tmp_path / "videos"


def video(root, camera, id):
    return root / f"videos/chunk-000/{camera}/episode_{id:06d}.mp4"


def test_a_missing_or_damaged_video_costs_only_its_own_pictures(videos, cli):
    video(videos, FRONT, 2).unlink()
    video(videos, FRONT, 3).write_bytes(video(videos, FRONT, 3).read_bytes()[:900])
    video(videos, SIDE, 9).write_bytes(b"not a video")
    result = cli("rank", videos, "--pictures", "--json").json
    assert len(result["episodes"]) == 14
    assert [(e["episode"], e["findings"][0]["check"]) for e in result["episodes"] if e["flagged"]] == [
        (9, "unusual_ending")
    ]
    unseen = {
        f["feature"]: f["episodes"] for f in result["findings"] if f["check"] == "pictures_not_looked_at"
    }
    assert unseen == {FRONT: [2, 3], SIDE: [9]}
    assert len(result["episodes"][0]["findings"][0]["region"]) == 4


def test_the_second_look_decodes_nothing_unless_a_video_was_replaced(videos, monkeypatch):
    assert rank(videos, pictures=True).flagged == [9]
    with monkeypatch.context() as patch:
        patch.setattr(looking, "sample_pictures", None)
        assert rank(videos, pictures=True).flagged == [9]
    video(videos, FRONT, 9).replace(video(videos, FRONT, 4))
    assert rank(videos, pictures=True).flagged == [4]


def test_a_video_that_ends_a_frame_early_is_judged_by_its_last_picture(tmp_path):
    root = write_dataset(tmp_path / "whole", arm_episodes([30] * 6), cameras=[CAMERA])
    short = write_dataset(tmp_path / "short", arm_episodes([29] * 6), cameras=[CAMERA])
    video(short, CAMERA, 1).replace(video(root, CAMERA, 1))
    survey = rank(root, pictures=True).pictures
    assert survey.cameras[CAMERA].frames[:, -1].tolist() == [29, 28, 29, 29, 29, 29]


def test_too_little_memory_costs_only_the_picture_signals(planted, monkeypatch):
    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr(encoders.ColourEncoder, "encode", fail)
    ranking = rank(Subset(planted[0], range(10)), pictures=True)
    assert len(ranking) == 10
    assert ["too little memory" in each.message for each in ranking.findings] == [True]


def test_without_the_extra_colour_is_used_and_a_model_gets_the_line_that_installs_it(planted, monkeypatch):
    monkeypatch.delenv("ROBOLENS_ENCODER")
    monkeypatch.setattr(encoders.importlib.util, "find_spec", lambda name: None)
    ranking = rank(planted[0], pictures=True)
    assert ranking.pictures.encoder == "colour"
    assert [".[vision]" in each.remedy for each in ranking.findings if each.check == "colour_only"] == [True]
    with pytest.raises(RobolensError, match=r"pip install .*\[vision\]"):
        rank(planted[0], encoder="facebook/dinov2-small")


def test_the_demos_dropped_cube_and_bumped_camera_are_found(tmp_path, cli):
    from robolens.demo.simulation import BUMPED_CAMERA, DROPPED_CUBE, FAULTS

    cli("demo", tmp_path / "demo")
    result = cli("rank", tmp_path / "demo", "--encoder", "colour", "--json").json
    flagged = {e["episode"]: e["findings"][0]["check"] for e in result["episodes"] if e["flagged"]}
    assert flagged.keys() == {DROPPED_CUBE, *FAULTS}
    assert flagged[DROPPED_CUBE] == "unusual_ending"
    warnings = [(f["check"], f["episodes"]) for f in result["findings"] if f["severity"] == "warning"]
    assert warnings == [("session_view", list(range(BUMPED_CAMERA, 30)))]


@pytest.mark.parametrize("name", ["g1_bottle", "cr5_banana"])
def test_on_real_recordings_colour_flags_only_labelled_episodes(test_data, name):
    dataset = open_dataset(test_data / "real" / name)
    labelled = set(map(int, json.loads((test_data / "labels.json").read_text())[name]))
    ranking = rank(dataset, pictures=True)
    added = set(ranking.flagged) - set(ranking.by_numbers.flagged)
    assert added
    assert added <= labelled
    shifts = [(each.finding.check, each.finding.episodes) for each in ranking.changes]
    assert shifts == ([("session_view", tuple(range(79, 100)))] if name == "g1_bottle" else [])
