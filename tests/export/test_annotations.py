import json

import pytest

import robolens
from tests.support.datasets import arm_episodes, write_dataset
from tests.support.exports import json_lines


def trimmed(tmp_path, **fields):
    """The fields of an episode of 20 frames in a copy of its frames 9 to 15, and what was named."""
    listing = write_dataset(tmp_path / "arm", arm_episodes([20])) / "meta/episodes.jsonl"
    listing.write_text(json.dumps(json_lines(listing)[0] | fields))
    robolens.open_review(tmp_path / "arm").mark(0, trim=(9, 15))
    result = robolens.export_dataset(tmp_path / "arm", tmp_path / "out")
    [entry] = json_lines(result.path / "meta/episodes.jsonl")
    doubts = " ".join(each.message for each in result.findings if each.check == "copied_unchanged")
    return {name: entry[name] for name in fields}, [name for name in fields if f"field {name}" in doubts]


def spans(unit, *ends):
    return [{f"start_{unit}": start, f"end_{unit}": end} for start, end in ends]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([(0, 9), (9, 20)], [(0, 7)]),
        ([(0, 9), (10, 17)], [(0, 0), (1, 6)]),
        ([(3, 3), (9, 9), (12, 12)], [(0, 0), (3, 3)]),
    ],
    ids=["end excluded", "end included", "events"],
)
def test_spans_move_with_a_trim(tmp_path, given, expected):
    assert trimmed(tmp_path, steps=spans("frame", *given)) == ({"steps": spans("frame", *expected)}, [])


@pytest.mark.parametrize(
    "given",
    [
        spans("time", (100, 400)),
        spans("time", (1.7e9, 1.7e9)),
        spans("frame", (20, 40)),
        spans("frame", (10, -1)),
    ],
    ids=["milliseconds", "wall clock", "counted over the dataset", "open end"],
)
def test_spans_that_lie_outside_the_episode_are_kept_and_named(tmp_path, given):
    assert trimmed(tmp_path, steps=given) == ({"steps": given}, ["steps"])


def test_labels_beside_spans_go_with_them_and_other_lists_are_named(tmp_path):
    fields = {"subtasks": ["reach", "place"], "subtask_success": [False, True], "cameras": ["left", "right"]}
    moved, named = trimmed(tmp_path, **fields, subtask_start_frames=[0, 9], subtask_end_frames=[8, 19])
    assert list(moved.values()) == [["place"], [True], ["left", "right"], [0], [6]]
    assert named == ["cameras"]
