import gc
import weakref

import numpy as np
import param
import pytest

from robolens import RobolensError, open_dataset, open_review
from robolens.app.access import Access
from robolens.app.session import Session
from robolens.app.view import View
from tests.support.datasets import snapshot, write_dataset
from tests.support.explorer import SPIKE, STATE, spiked_episodes


class Onlooker(View):
    def __init__(self, session, **params):
        super().__init__(session, **params)
        self.seen = []
        self.follow(self.look)

    @param.depends(
        "session.dataset",
        "session.episode",
        "session.resolved_embodiment.value",
        "session.ranking.value",
        "session.summaries.value",
    )
    def look(self):
        if self.session.ranking.value is not None:
            self.seen.append((self.session.dataset.name, self.session.ranking.value.name))


def test_the_embodiment_the_keys_and_the_horizon_reach_the_results(spiked):
    session = Session(spiked, embodiment="inferred")
    episodes = spiked_episodes().values()

    def first_step(key):
        windows = [(each[key] - each[STATE])[: len(each[key]) - session.horizon + 1, 6] for each in episodes]
        return np.concatenate(windows).mean()

    for picks in ({"horizon": 4}, {"horizon": 9}, {"action_key": "leader"}):
        session.param.update(picks)
        gripper = session.relative_summaries.wait()["gripper"]
        assert len(gripper.mean) == session.horizon
        assert gripper.mean[0, 0] == pytest.approx(first_step(session.action_key or "action"), abs=1e-6)
    assert session.mse.wait().action_key == "leader"


def test_an_unknown_key_is_an_error_in_every_result_that_needs_it_until_it_is_mended(spiked):
    session = Session(spiked, action_key="leeder")
    with pytest.raises(RobolensError, match="Did you mean 'leader'"):
        session.ranking.wait()
    assert session.summaries.wait()[STATE].max.max() == SPIKE["value"]
    session.action_key = None
    assert session.ranking.wait().episodes[0].episode == SPIKE["episode"]


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"episode": 7}, "no episode 7"),
        ({"frame": 42}, "frames 0 to 41"),
        ({"episode": 0, "frame": 41}, "frames 0 to 39"),
        ({"selected": (2, 7)}, "no episode 7"),
        ({"view": "reveiw"}, "Did you mean 'review'"),
    ],
)
def test_a_place_that_does_not_exist_is_refused_and_undone(spiked, place, message):
    session = Session(spiked, episode=2, frame=5)
    with pytest.raises(RobolensError, match=message):
        session.param.update(place)
    assert (session.episode, session.frame, session.view) == (2, 5, "overview")


def test_another_episode_starts_at_its_first_frame_unless_one_is_given(spiked):
    session = Session(spiked, episode=17, frame=50)
    session.episode = 0
    assert session.frame == 0
    session.go_to(2, 5)
    session.go_to(3, 5, STATE, 1)
    assert (session.episode, session.frame, session.focus, session.view) == (3, 5, (STATE, 1), "review")


def test_a_view_never_sees_a_result_of_another_dataset(spiked, tmp_path):
    session = Session(spiked, action_key="leader", episode=17)
    seen = Onlooker(session).seen
    session.dataset = open_dataset(write_dataset(tmp_path / "other"))
    assert set(seen) == {("spiked", "spiked"), ("other", "other")}
    assert (session.action_key, session.episode) == (None, None)


def test_a_hidden_view_has_nothing_computed_until_it_is_shown(spiked):
    session = Session(spiked)
    view = Onlooker(session, active=False)
    assert session.summaries.value is None
    view.active = True
    assert session.summaries.value is not None


def test_verdicts_from_here_and_from_elsewhere_change_the_summaries(spiked):
    session = Session(spiked)
    assert session.summaries.wait()[STATE].max.max() == SPIKE["value"]
    with session.changing_verdicts() as review:
        review.mark(SPIKE["episode"], "drop")
    assert session.summaries.wait()[STATE].max.max() < 2
    assert session.unfiltered_summaries.wait()[STATE].max.max() == SPIKE["value"]
    open_review(spiked).mark(SPIKE["episode"], "keep", trim=(0, 29))
    session.reload_verdicts()
    assert session.summaries.wait()[STATE].count == spiked.frames - 21


def test_a_read_only_session_writes_nothing_at_all(spiked, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOLENS_CACHE", str(tmp_path / "cache"))
    before = snapshot(tmp_path)
    session = Session(spiked, access=Access(read_only=True))
    for result in (
        session.summaries,
        session.relative_summaries,
        session.ranking,
        session.mse,
        session.findings,
    ):
        result.wait()
    with pytest.raises(RobolensError, match="read-only"), session.changing_verdicts() as review:
        review.mark(0, "drop")
    assert snapshot(tmp_path) == before


def test_closing_lets_go_of_views_and_results(spiked):
    session = Session(spiked)
    view = Onlooker(session)
    held = [weakref.ref(view), weakref.ref(session.summaries.value)]
    del view
    session.close()
    gc.collect()
    assert [each() for each in held] == [None, None]


def test_each_dataset_keeps_its_own_picks(spiked, tmp_path):
    session, other = (
        Session(spiked, horizon=5, action_key="leader"),
        open_dataset(write_dataset(tmp_path / "b")),
    )
    session.dataset = other
    assert (session.horizon, session.action_key) == (None, None)
    session.horizon = 3
    session.dataset = spiked
    assert (session.horizon, session.action_key, session.resolved_embodiment.value.horizon) == (
        5,
        "leader",
        5,
    )


def test_a_review_of_some_episodes_starts_on_the_worst(spiked):
    session = Session(spiked)
    session.ranking.wait()
    session.review_episodes([0, 2, SPIKE["episode"]])
    assert session.episode == SPIKE["episode"]
