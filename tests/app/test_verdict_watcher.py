"""A session with an event loop hears of what other processes do to its verdicts."""

from queue import SimpleQueue

import pytest

from robolens.app.session import Session
from robolens.verdicts.review import open_review
from tests.support.browser import PATIENCE_SECONDS
from tests.support.explorer import IDS


@pytest.fixture
def live(spiked, monkeypatch):
    """A session that shows only what the verdicts keep, and what runs its event loop until a test holds."""
    calls = SimpleQueue()
    monkeypatch.setattr("robolens.app.session.current_dispatch", lambda: calls.put)
    session = Session(spiked)
    session.kept_selection.param.watch(lambda event: session.kept_selection.request(), "outdated")
    session.kept_selection.request()

    def run_until(holds):
        while not holds():
            calls.get(timeout=PATIENCE_SECONDS)()

    run_until(lambda: session.kept_selection.value and session.verdicts.value)
    yield session, run_until
    session.close()


def test_what_is_kept_follows_another_process_also_after_the_file_was_unreadable(live, spiked):
    session, run_until = live
    review = open_review(spiked.root)
    review.mark(IDS[0], "drop")
    run_until(
        lambda: session.kept_selection.value and list(session.kept_selection.value[0].episodes) == IDS[1:]
    )

    lines = review.path.read_bytes()
    review.path.write_bytes(lines + b'{"version": 999}\n')
    run_until(lambda: session.kept_selection.error and session.verdicts.error)
    assert "newer robolens" in session.kept_selection.error

    review.path.write_bytes(lines)
    run_until(lambda: session.kept_selection.value and session.verdicts.value)
    assert session.verdicts.value.dropped == IDS[:1]
