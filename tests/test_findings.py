import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens.findings import Action, Fault, Finding, fold

GAP = Fault("gap", "error", "Time jumps in {}", "Trim it.")


@given(st.lists(st.sampled_from(["word ", "x" * 90, ". ", ": ", "é"]), max_size=30).map("".join))
def test_a_message_is_within_its_limit_and_no_word_of_it_is_lost(text):
    finding = Finding("long", "note", text, details=["Given."])
    assert len(finding.message) <= 200
    assert (finding.message == text) == (len(text) <= 200)
    words = iter(finding.text.replace(".", " ").replace(":", " ").split())
    assert all(word in words for word in [*text.replace(".", " ").replace(":", " ").split(), "Given"])


def test_a_finding_is_plain_json_whatever_numpy_types_it_was_given():
    action = Action("Export a copy", ("export", "DATASET", "OUT"))
    finding = Finding("c", "note", "M.", frames=np.array([1, 2]), episodes=np.array([3]), action=action)
    assert json.loads(json.dumps(finding.to_dict())) == {
        **{
            "check": "c",
            "severity": "note",
            "message": "M.",
            "episode": 3,
            "episodes": [3],
            "frames": [1, 2],
        },
        "action": {"label": "Export a copy", "arguments": ["export", "DATASET", "OUT"]},
    }
    assert action.command("my data; rm") == "robolens export 'my data; rm' OUT"


def test_an_unknown_severity_is_refused():
    with pytest.raises(ValueError, match="not 'fatal'"):
        Finding("c", "fatal", "M.")


def test_a_few_occurrences_with_frames_stay_apart_and_many_become_one_with_the_worst_as_examples():
    gaps = [GAP.at([id], f"by {id} s", frames=(id, id + 1), size=id) for id in range(6)]
    assert [(each.episode, each.frames) for each in fold(gaps[:3])] == [(0, (0, 1)), (1, (1, 2)), (2, (2, 3))]
    [folded] = fold(gaps)
    assert (folded.message, folded.episodes, folded.frames) == (
        "Time jumps in 6 episodes (0-5): by 5 s (episode 5).",
        tuple(range(6)),
        None,
    )
    assert folded.details == ("Episode 4: by 4 s.", "Episode 3: by 3 s.", "And 3 more.")
    assert fold([folded]) == (folded,)


def test_like_findings_fold_only_within_their_dataset():
    findings = [Finding("hot", "note", f"{id} is hot.", id, dataset=name) for name in "ab" for id in range(5)]
    assert [(each.dataset, each.episodes) for each in fold(findings)] == [(n, (0, 1, 2, 3, 4)) for n in "ab"]


def test_a_side_effect_is_dropped_only_where_its_cause_is():
    def short(episode, camera):
        return Finding("short", "error", "Short.", episode, feature=camera, explained_by=("missing",))

    cause = Finding("missing", "error", "Missing.", 1, feature="top")
    assert fold([cause, short(1, "top"), short(1, "wrist"), short(2, "top")]) == (
        cause,
        short(1, "wrist"),
        short(2, "top"),
    )
