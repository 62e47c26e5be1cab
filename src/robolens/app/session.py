"""What one visitor has picked, and the results that follow from it. It knows no widgets."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import param

from robolens.app import computations
from robolens.app.access import Access
from robolens.app.disk_watcher import DiskWatcher
from robolens.app.event_loop import current_dispatch
from robolens.app.jobs import Job, Poll, SharedJob, Work, describe_error
from robolens.app.pages import find_page
from robolens.app.verdict_watcher import VerdictSnapshot, sync_verdicts
from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Embodiment
from robolens.errors import DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.parallel import settings

if TYPE_CHECKING:
    from robolens.verdicts.review import Review

_PICKS = ("embodiment", "state_key", "action_key", "horizon")
_PLACE = ("episode", "frame", "focus", "selected")


class Session(param.Parameterized):
    """Set a parameter and every view follows; use a view and the parameters follow.

    Given `go`, the results wait for it, so that they don't slow the first paint of a page.

    The results are of the files as they are. When a job or a background poll finds that the files have
    changed, the session opens the dataset again and says so in `notice`.

    Attributes:
        access: What the page may read and write.
        disk: What notices those changes.
        review_files: The file of verdicts for each dataset that has one named, by its folder.
        resolved: The `Embodiment` in force, with the keys and the horizon applied. Always computed.
        verdicts: The dataset's `Review`. `kept` is the selection that they leave, with its note.
        verdict_snapshot: The verdicts as the views last heard of them.
        summaries: Of every feature, over what the verdicts leave. `unfiltered` is over all frames.
        relative: Summaries of the relative actions, over what the verdicts leave.
        ranking: What `rank` gives. Likewise `mse`, and `findings` for `check`.
    """

    dataset: Dataset = param.ClassSelector(class_=Dataset)  # type: ignore[assignment, type-abstract]
    embodiment = param.Parameter(doc="A tag, a file or an embodiment. None infers one.")
    state_key = param.String(default=None, allow_None=True, doc="None infers it.")
    action_key = param.String(default=None, allow_None=True, doc="None infers it.")
    horizon = param.Integer(default=None, allow_None=True, doc="None takes the embodiment's own.")
    episode = param.Integer(default=None, allow_None=True, doc="The id of the episode in the player.")
    frame = param.Integer(default=0, bounds=(0, None))
    focus = param.Parameter(doc="The feature and dimension that the player puts in front, or None.")
    selected = param.Parameter(default=(), doc="The ids that Review is narrowed to. Empty for all.")
    view = param.String(default="overview")
    finding_to_fix = param.Parameter(doc="The finding whose action button was just pressed, or None.")
    notice = param.Parameter(doc="What has changed on disk, as text and a severity. None if nothing has.")

    def __init__(
        self,
        dataset: Dataset,
        *,
        access: Access | None = None,
        review: Path | None = None,
        go: Event | None = None,
        **picks: Any,
    ) -> None:
        place: dict[str, Any] = {
            name: picks.pop(name) for name in ("episode", "frame", "view") if name in picks
        }
        super().__init__(dataset=dataset, **picks)
        self.access = access or Access()
        self.dispatch = current_dispatch()
        self._settings, self._go = settings(), go
        self.review_files = {dataset.root: review}
        self._on_close: list[Callable[[], object]] = []
        self._jobs: list[Job] = []
        self.verdict_snapshot: VerdictSnapshot | None = None
        self._picked: dict[Path, dict[str, Any]] = {}  # for each dataset that was left, by its folder
        self._polls: list[Poll] = []
        save = not self.access.read_only

        def of_dataset(function: Callable[..., Any], *more: Any) -> Callable[[], Work]:
            return lambda: partial(function, self.dataset, self.review_file, *more)

        self.resolved_embodiment = self.shared_job("Reading the episodes", self._plan_resolved)
        self.verdicts = self.shared_job("Reading verdicts", of_dataset(computations.verdicts))
        self.kept_selection = self.shared_job("Reading verdicts", of_dataset(computations.kept))
        self.summaries = self.shared_job("Summarising", of_dataset(computations.summaries, False, save))
        self.unfiltered_summaries = self.shared_job(
            "Summarising all frames", of_dataset(computations.summaries, True, save)
        )
        self.relative_summaries = self.shared_job(
            "Summarising relative actions", lambda: self.plan(computations.relative, self.review_file, save)
        )
        self.ranking = self.shared_job("Ranking episodes", lambda: self.plan(computations.ranking, save))
        self.mse = self.shared_job("Comparing state and action", lambda: self.plan(computations.mse, save))
        self.findings = self.shared_job("Checking the dataset", self._plan_findings)

        for result in (self.relative_summaries, self.ranking, self.mse, self.findings):
            result.awaits = self.resolved_embodiment

        # These run before any view's watcher, so that no view sees a result of other inputs.
        self.param.watch(self._changed, ["dataset", *_PICKS])
        self.param.watch(self._moved, ["episode", "frame", "view"], onlychanged=False)
        self.resolved_embodiment.param.watch(self._embodiment_arrived, ["value", "error"])
        self.verdicts.param.watch(self._note_marks, "value")
        self.disk = DiskWatcher(self)
        self.param.update(place)
        self.resolved_embodiment.request()
        sync_verdicts(self)

    @property
    def read_only(self) -> bool:
        """Whether every write is turned off."""
        return self.access.read_only

    @property
    def is_writing(self) -> bool:
        """Whether one of its jobs is writing files."""
        return any(job.writes and job.running for job in self._jobs)

    @property
    def review_file(self) -> Path | None:
        """The file of verdicts that was named for this dataset, if it isn't the dataset's own."""
        return self.review_files.get(self.dataset.root)

    @property
    def dataset_argument(self) -> str:
        """The dataset as a command takes it: its path, or the placeholder DATASET if it has no files."""
        return str(self.dataset.root or "DATASET")

    def go_to(
        self, episode: int, frame: int = 0, feature: str | None = None, dimension: int | None = None
    ) -> None:
        """Show that moment in the player, with that dimension in front."""
        focus = None if feature is None or dimension is None else (feature, int(dimension))
        self.dataset.select([episode])
        selected = self.selected if episode in self.selected else ()
        self.param.update(
            episode=int(episode), frame=int(frame), focus=focus, selected=selected, view="review"
        )

    def go_to_finding(self, episode: int, finding: Finding) -> None:
        """Show the first frame of `finding` in the player, with its dimension highlighted."""
        last = self.dataset.episodes[episode].length - 1
        frame = min(max(finding.frames[0], 0), last) if finding.frames else 0
        self.go_to(episode, frame, finding.feature, finding.dimension)

    def review_episodes(self, episodes: Iterable[int]) -> None:
        """Show Review narrowed to these episodes, from the worst."""
        ids = self.dataset.select(episodes).episodes
        chosen = set(ids)
        worst = next((each.episode for each in self.ranking.value or () if each.episode in chosen), ids[0])
        place = {} if self.episode in chosen else {"episode": worst, "frame": 0}
        self.param.update(selected=ids, view="review", **place)

    @contextmanager
    def changing_verdicts(self) -> Iterator["Review"]:
        """The dataset's review, to mark or undo in. The views hear of it once it is on disk."""
        self.access.require_writing()
        try:
            if (
                self.disk.is_outdated
            ):  # waiting for the new dataset would put the verdict on an unseen episode
                raise DatasetChangedError.of(self.dataset.root, "meta/info.json")
            yield self.verdicts.wait()
        except DatasetChangedError as error:
            self.reopen()
            raise RobolensError(describe_error(error, writing=True)) from error
        finally:
            self.reload_verdicts()

    def reload_verdicts(self) -> None:
        """Take in what has been marked since, here or by another tab or process."""
        try:
            changed = self.verdicts.value is not None and self._note_marks()
        except RobolensError as error:
            self.reopen_after(error)
            self.invalidate_verdicts()  # each view then shows why they cannot be read
            return
        if changed:
            self.verdicts.param.trigger("value")

    def invalidate_verdicts(self) -> None:
        """Open the files of verdicts again, and forget all that follows from them."""
        _invalidate([self.verdicts, self.kept_selection, self.summaries, self.relative_summaries])

    def reopen(self) -> None:
        """Open the dataset again, as its files are now. The picks stay, and the place where it still exists.

        Every result is forgotten at once. `dataset` is replaced once the files have stopped changing.
        """
        self.disk.reopen()

    def reopen_after(self, error: Exception) -> None:
        """Open the dataset again if `error` says that its rows or metadata have changed."""
        self.disk.reopen_after(error)

    def invalidate_embodiment(self) -> None:
        """Read the embodiment again, and forget all that follows from it."""
        _invalidate(
            [self.resolved_embodiment, self.relative_summaries, self.ranking, self.mse, self.findings]
        )
        self.resolved_embodiment.request()

    def invalidate_all(self) -> None:
        """Forget every result, the views' own too."""
        _invalidate([job for job in self._jobs if isinstance(job, SharedJob)])

    def poll(self) -> Poll:
        """A repeated look at the disk that ends with this session."""
        self._polls.append(Poll(self.dispatch, self._go))
        return self._polls[-1]

    def job(self, label: str, *, writes: bool = False) -> Job:
        """A line of background work that ends with this session. Give `writes` if it writes files."""
        job = Job(label, self.dispatch, self._settings)
        job.writes, job.on_error = writes, self.reopen_after
        self._jobs.append(job)
        return job

    def shared_job(self, label: str, plan: Callable[[], Work | None]) -> SharedJob:
        """As `job`, for work that runs when it is needed."""
        result = SharedJob(
            label, self.dispatch, self._settings, lambda: None if self.disk.is_outdated else plan(), self._go
        )
        result.on_error, result.before_waiting = self.reopen_after, lambda: self.disk.wait_until_reopened()
        self._jobs.append(result)
        return result

    def plan(self, function: Callable[..., Any], *more: Any) -> Work | None:
        """The work `function(dataset, embodiment, *more)`, or None until the embodiment is known."""
        if self.resolved_embodiment.error:
            return partial(_fail, self.resolved_embodiment.error)
        return self.resolved_embodiment.value and partial(
            function, self.dataset, self.resolved_embodiment.value, *more
        )

    def on_close(self, callback: Callable[[], object]) -> None:
        """Have `callback` called when the session ends."""
        self._on_close.append(callback)

    def close(self) -> None:
        """Stop all work, and let go of views and results."""
        with ExitStack() as stack:  # one that fails doesn't keep the others open
            for poll in self._polls:
                poll.stop()
            for job in self._jobs:
                stack.enter_context(param.parameterized.discard_events(job))
                stack.callback(job.clear)
            for callback in self._on_close:
                stack.callback(callback)
            self._on_close = []

    def _plan_resolved(self) -> Work:
        return partial(computations.resolved, self.dataset, *(getattr(self, name) for name in _PICKS))

    def _plan_findings(self) -> Work | None:
        if not (self.resolved_embodiment.value or self.resolved_embodiment.error):
            return None
        # An inferred embodiment is left to `check`, which also reports why there is none.
        picked = self.embodiment is not None or self.state_key or self.action_key
        embodiment: Embodiment | None = self.resolved_embodiment.value if picked else None
        return partial(computations.findings, self.dataset, embodiment)

    def _changed(self, *events: Any) -> None:
        before = {event.name: event.old for event in events}
        stale = [self.resolved_embodiment, self.relative_summaries, self.ranking, self.mse, self.findings]
        afresh = {}
        if "dataset" in before:
            stale += [self.verdicts, self.kept_selection, self.summaries, self.unfiltered_summaries]
            self._picked[before["dataset"].root] = {
                name: before.get(name, getattr(self, name)) for name in _PICKS
            }
            afresh = {name: type(self).param[name].default for name in (*_PICKS, *_PLACE)}
            afresh |= self._picked.get(self.dataset.root, {}) | self.disk.follow_dataset()
        _invalidate(stale, lambda: self.param.update({k: v for k, v in afresh.items() if k not in before}))
        if "dataset" in before or "embodiment" in before:
            self.disk.poll_settings()
        self.resolved_embodiment.request()

    def _embodiment_arrived(self, *events: Any) -> None:
        if self.resolved_embodiment.value or self.resolved_embodiment.error:
            for result in (self.relative_summaries, self.ranking, self.mse, self.findings):
                result.param.trigger("outdated")

    def _note_marks(self, *events: Any) -> bool:
        """Whether the marks differ from those last seen. What depends on them is renewed."""
        review, before = self.verdicts.value, self.verdict_snapshot
        now = self.verdict_snapshot = None if review is None else VerdictSnapshot.of(review)
        if before and now and not before.keeps_the_same(now):
            _invalidate([self.kept_selection, self.summaries, self.relative_summaries])
        return before != now

    def _moved(self, *events: Any) -> None:
        before = {event.name: event.old for event in events}
        try:
            find_page(self.view)
            if self.episode is None:
                return
            if self.episode not in self.dataset.episodes:
                self.dataset.select([self.episode])
            if "frame" not in before and before.get("episode", self.episode) != self.episode:
                self.frame = 0
            if self.frame > (last := self.dataset.episodes[self.episode].length - 1):
                raise RobolensError(f"Episode {self.episode} has frames 0 to {last}, not frame {self.frame}.")
        except RobolensError:
            with param.parameterized.discard_events(self):
                self.param.update(before)
            raise


def _invalidate(stale: list[SharedJob], meanwhile: Callable[[], object] = lambda: None) -> None:
    """Forget these results at once. Views hear of it only afterwards, so none sees old beside new."""
    with ExitStack() as stack:
        for result in stale:
            stack.callback(result.param.trigger, "outdated")
        for result in stale:
            stack.enter_context(param.parameterized.batch_call_watchers(result))
            result.clear()
        meanwhile()


def _fail(message: str) -> None:
    raise RobolensError(message)
