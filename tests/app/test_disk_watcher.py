"""A session whose files change on disk."""

import shutil
from queue import SimpleQueue

import numpy as np
import param
import pytest

from robolens import RobolensError, load_embodiment, norm_lerobot, open_dataset, open_review, save_embodiment
from robolens.app import disk_watcher, jobs
from robolens.app import session as session_module
from robolens.app.pages.export.copy_form import CopyForm
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.fingerprint import unchanged
from tests.support.datasets import CAMERA, arm_episodes, edit_json, write_dataset
from tests.support.explorer import record_more, text_of, widget

EPISODES = list(arm_episodes([30, 30, 30, 34, 36]).values())


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(disk_watcher, "SECONDS_UNCHANGED", 0)
    monkeypatch.setattr(jobs, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(jobs, "_PAUSE_PER_SECOND", 1)


@pytest.fixture
def record(tmp_path):
    """Writes the dataset anew, of those of `EPISODES`, numbered from 0."""

    def write(*positions, **options):
        shutil.rmtree(tmp_path / "arm", ignore_errors=True)
        episodes = dict(enumerate(EPISODES[at] for at in positions))
        return write_dataset(tmp_path / "arm", episodes, version="v3.0", **options)

    return write


class Showing(View):
    """Requests a job, as a page that shows its result does."""

    def __init__(self, session, shown):
        super().__init__(session)
        self.shown = shown
        self.follow(self.show)

    @param.depends("shown.value")
    def show(self):
        pass


@pytest.fixture
def live(monkeypatch):
    """Makes a session that has an event loop, and a function that runs the loop until something holds."""
    loop, sessions = SimpleQueue(), []
    monkeypatch.setattr(session_module, "current_dispatch", lambda: loop.put)

    def until(holds):
        while not holds():
            loop.get(timeout=60)()

    def start(root, **picks):
        sessions.append(session := Session(open_dataset(root), **picks))
        Showing(session, session.findings)
        until(lambda: session.findings.value is not None)
        return session, until

    yield start
    for session in sessions:
        session.close()


def errors(session):
    return {each.check for each in session.findings.value or () if each.severity == "error"}


def test_a_result_that_meets_added_episodes_is_of_all_of_them_and_the_picks_stay(record):
    session = Session(open_dataset(record(0, 1)), horizon=5, episode=1, frame=7, view="export")
    record(0, 1, 2, 3, 4)
    actions = np.concatenate([each["action"] for each in EPISODES])
    assert session.summaries.wait()["action"].mean == pytest.approx(actions.mean(0, dtype="f8"))
    assert (session.horizon, session.episode, session.frame, session.view) == (5, 1, 7, "export")
    assert session.notice == (
        "arm changed on disk and was opened again. It has 5 episodes, and had 2.",
        "note",
    )


def test_the_place_follows_its_episodes_to_their_new_ids(record):
    session = Session(open_dataset(record(0, 1, 2, 3)))
    session.review_episodes([0, 2, 3])
    session.go_to(2, 9)
    record(1, 2, 3)
    session.reopen()
    assert (session.episode, session.frame, session.selected) == (1, 9, (1, 2))
    assert "Episode 2, which was open, is episode 1 now. 2 of the 3 chosen" in session.notice[0]


def test_another_episode_of_the_same_id_and_length_is_not_taken_for_the_one_that_was_open(record):
    session = Session(open_dataset(record(0, 1, 2)), episode=1, frame=9)
    record(0, 2)
    session.reopen()
    assert (session.episode, session.frame) == (None, 0)
    assert "Episode 1, which was open, has changed or is gone" in session.notice[0]


def test_a_dataset_that_is_still_being_written_gives_no_result_and_takes_no_verdict(record, monkeypatch):
    root = record(0, 1)
    session = Session(open_dataset(root))
    session.summaries.wait(), session.verdicts.wait()
    with monkeypatch.context() as writer:
        writer.setattr(disk_watcher.time, "sleep", lambda seconds: record(0, 1, 2, 3))
        record(0, 1, 2)
        session.reopen()
        assert "still writing" in session.notice[0]
        assert session.summaries.value is None
        with pytest.raises(RobolensError, match="still writing"):
            session.summaries.wait()
    with pytest.raises(RobolensError, match="Nothing was written"), session.changing_verdicts() as review:
        review.mark(0, "drop")
    assert not open_review(root).marks
    assert session.summaries.wait()["action"].count == 124


def test_the_poll_tells_of_a_dataset_that_has_gone_and_opens_it_when_it_is_back(record, live):
    root = record(0, 1)
    session, until = live(root)
    shutil.rmtree(root)
    until(lambda: session.notice and "is gone" in session.notice[0])
    assert session.findings.value is None
    record(0, 1, 2)
    until(lambda: session.findings.value is not None and len(session.dataset.episodes) == 3)


def test_the_poll_sees_statistics_and_a_video_go_wrong(record, live):
    root = record(0, 1, cameras=[CAMERA])
    norm_lerobot(root)
    session, until = live(root)
    assert not errors(session)

    edit_json(root / "meta/stats.json", lambda stats: stats["action"].update(max=[9, 9, 9]))
    until(lambda: errors(session))
    assert errors(session) == {"stats_differ"}
    assert session.notice[0].startswith("stats.json changed on disk")

    next(root.rglob("*.mp4")).unlink()
    until(lambda: "missing_video" in errors(session) and "opened again" in session.notice[0])


def test_the_poll_sees_the_modality_file_and_the_embodiment_file_change(record, live, tmp_path):
    root = record(0, 1)
    session, until = live(root)
    slices = '{"boom": {"start": 0, "end": 3}}'
    (root / "meta/modality.json").write_text(f'{{"state": {slices}, "action": {slices}}}')
    until(
        lambda: (
            session.resolved_embodiment.value and session.resolved_embodiment.value.actions[0].name == "boom"
        )
    )

    session.embodiment = str(save_embodiment(load_embodiment(root, horizon=4), tmp_path / "arm.json"))
    assert session.resolved_embodiment.wait().horizon == 4
    save_embodiment(load_embodiment(root, horizon=6), tmp_path / "arm.json")
    until(lambda: session.resolved_embodiment.value and session.resolved_embodiment.value.horizon == 6)
    assert session.notice[0].startswith("arm.json changed on disk")


def test_a_result_that_another_file_interrupted_can_be_run_again_without_a_reopening(record):
    session = Session(dataset := open_dataset(record(0, 1)))
    contents = iter(["half written", None])

    def read():
        with unchanged(dataset, every_file=True):
            if content := next(contents):
                (dataset.root / "meta/log.txt").write_text(content)
        return "whole"

    view, result = View(session), session.shared_job("Reading", lambda: read)
    status = view.status(result)
    Showing(session, result)
    assert "changed on disk while they were being read" in text_of(status)
    widget(status, "Run again").clicks += 1
    assert (result.value, session.dataset is dataset) == ("whole", True)


def test_added_episodes_are_offered_and_nothing_is_written_of_the_earlier_ones_alone(live, tmp_path):
    root = write_dataset(tmp_path / "arm", dict(enumerate(EPISODES[:2])))
    session, until = live(root)
    findings, form = session.findings.value, CopyForm(session)
    until(lambda: form.size.on_screen)
    record_more(root, dict(enumerate(EPISODES[:4])))
    until(lambda: session.notice and "2 new episodes" in session.notice[0])
    assert (len(session.dataset.episodes), session.findings.value is findings) == (2, True)
    form.options.folder = str(tmp_path / "copy")
    form.start.clicks += 1
    until(lambda: len(session.dataset.episodes) == 4)
    assert "Nothing was written" in text_of(form)
    assert not (tmp_path / "copy").exists()


def test_added_episodes_beside_a_changed_one_are_not_just_offered(live, tmp_path):
    root = write_dataset(tmp_path / "arm", dict(enumerate(EPISODES[:2])))
    session, until = live(root)
    changed = EPISODES[1] | {"action": EPISODES[1]["action"] + 1}
    write_dataset(root, dict(enumerate([EPISODES[0], changed, EPISODES[2]])))
    until(lambda: len(session.dataset.episodes) == 3)
    assert "opened again" in session.notice[0]
