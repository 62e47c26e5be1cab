import queue
import threading

import pytest

from robolens import RobolensError
from robolens.app import jobs
from robolens.app.jobs import Job, SharedJob
from robolens.app.view import JobStatus
from robolens.parallel import map_parts, running, settings
from tests.support.explorer import text_of, widget


class Loop(queue.Queue):
    """An event loop that the test turns by hand."""

    def run_until(self, condition):
        while not condition():
            self.get(timeout=30)()


@pytest.fixture
def loop():
    return Loop()


def test_work_runs_on_another_thread_and_its_value_arrives_on_the_loop(loop):
    job, seen = Job("Working", loop.put, settings()), []
    job.start(threading.get_ident, then=lambda value: seen.append(threading.get_ident()))
    assert job.running
    loop.run_until(lambda: not job.running)
    assert job.value != threading.get_ident()
    assert seen == [threading.get_ident()]


def test_the_latest_request_wins_even_if_an_earlier_one_has_finished(loop):
    job, seen = Job("Working", loop.put, settings()), []
    job.start(lambda: "first", then=seen.append)
    late = loop.get(timeout=30)
    job.start(lambda: "second", then=seen.append)
    loop.run_until(lambda: not job.running)
    late()
    assert (job.value, seen) == ("second", ["second"])


def test_progress_shows_and_cancel_stops_the_pass_until_it_is_run_again(loop, monkeypatch):
    monkeypatch.setattr(jobs, "_SECONDS_BETWEEN_REPORTS", -1)
    gate, ended, done = threading.Semaphore(3), threading.Event(), []

    def work():
        try:
            done.extend(map_parts(lambda item: gate.acquire(timeout=30), range(50), "Counting"))
            return "finished"
        finally:
            ended.set()

    result = SharedJob("Counting", loop.put, settings(), lambda: work)
    result.param.watch(lambda event: result.request(), "outdated")
    result.request()
    loop.run_until(lambda: result.progress == (2, 50))
    status = JobStatus([result])
    assert "Counting…" in text_of(status)

    widget(status, "Cancel").clicks += 1
    assert ended.wait(30)
    assert len(done) <= 3
    status.refresh()
    assert text_of(status) == "Counting was cancelled."

    gate.release(200)
    widget(status, "Run again").clicks += 1
    assert result.wait() == "finished"


@pytest.mark.parametrize(
    ("error", "shown"), [(RobolensError("No such key."), "No such key."), (ZeroDivisionError("oh"), "oh")]
)
def test_an_error_is_kept_as_a_message_and_the_job_can_run_again(error, shown):
    def fail():
        raise error

    job = Job("Working", None, settings())
    job.start(fail)
    assert shown in job.error
    assert job.value is None
    job.start(lambda: 1)
    assert (job.value, job.error) == (1, "")


def test_work_runs_under_the_settings_of_the_start(loop):
    with running(workers=3, memory="2GB"):
        job = Job("Working", loop.put, settings())
    job.start(settings)
    assert (job.wait().workers, job.value.memory) == (3, 2_000_000_000)
