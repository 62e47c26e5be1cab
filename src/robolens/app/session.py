"""One visitor's state: what they have chosen, and the results that follow from it. It has no widgets."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

import param

from robolens.app import computations as compute
from robolens.app.access import Access
from robolens.app.catalog import DatasetCatalog, dataset_id, datasets_in
from robolens.app.disk_watcher import DiskWatcher
from robolens.app.event_loop import current_dispatch
from robolens.app.jobs import Job, Poll, SharedJob, Work, describe_error
from robolens.app.options import Choice, Options
from robolens.app.pages import Page, find_page
from robolens.app.picture_pass import PicturePass
from robolens.app.verdict_watcher import VerdictSnapshot, watch_verdicts
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.success import recorded_success
from robolens.display import command_line
from robolens.embodiments.gr00t.tags import BUILT_IN, TAG_NAMES
from robolens.embodiments.inference import INFERRED
from robolens.embodiments.loading import fitting_tags
from robolens.embodiments.model import Embodiment
from robolens.errors import DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.formats.format import format_of
from robolens.parallel import settings
from robolens.registry import PLUGIN_FILES, built_in, find
from robolens.trainers.trainer import Trainer

if TYPE_CHECKING:
    from robolens.verdicts.review import Review

EMBODIMENT_OPTIONS = ("embodiment", "state_key", "action_key", "horizon")
POSITION = ("episode", "frame", "focus", "selected")

_POOLING_COMMANDS = (["stats"], ["check"], ["norm", "openpi"])

PageOptions = TypeVar("PageOptions", bound=Options)


class Session(Options):
    """Setting a parameter updates every view, and using a view updates the parameters.

    The results are always of the files as they are. When a job or a poll finds that the files have
    changed, the session opens the dataset again and says so in `notice`.

    Args:
        review: The file of verdicts, if not the dataset's own.
        embodiments: The embodiment that a dataset starts with, by `dataset_id`, if not the automatic one.
        first_paint: The results wait for this event, so that they do not delay the page.

    Attributes:
        access: What the page may read and write.
        catalog: The datasets that a page can open besides. The explorer gives the session its own.
        pages: Each page's options, by the page's name.
        disk: Watches the files for changes.
        review_files: The file of verdicts that was named for a dataset, by `dataset_id`.
        resolved_embodiment: The job for the `Embodiment` in use, with the keys and the horizon applied.
            It always runs. The jobs below run when a view requests them.
        verdicts: The job for the dataset's `Review`.
        verdict_snapshot: The verdicts that the views are showing.
        kept_selection: The job for the frames that the verdicts keep, with a note on what is left out.
        summaries: The job for the statistics of every feature over the kept frames. Likewise
            `relative_summaries` for the relative actions, and `unfiltered_summaries` over all frames.
        ranking: The job for `rank`. Likewise `mse`, `findings` for `check`, and `plugin_checks`.
        success: The job for whether each episode ended well, where the dataset records that.
        pictures: The look at the pictures. When it ends, `ranking` gets a new value.
    """

    dataset: Dataset = param.ClassSelector(class_=Dataset, precedence=-1)  # type: ignore[assignment]
    embodiment = Choice(doc="A tag, a file or an embodiment. None is automatic.")
    state_key = Choice(doc="None is automatic.")
    action_key = Choice(doc="None is automatic.")
    horizon = param.Integer(None, label="Horizon (frames)", doc="None takes the embodiment's own.")
    trainer = Choice(doc="The trainer that the dataset is checked for, or None.")
    view = Choice(default="overview", doc="The name of the page that is shown.")
    episode = param.Integer(None, doc="The id of the episode in the player.")
    frame = param.Integer(0, bounds=(0, None))
    focus = param.Parameter(doc="The feature and dimension that the player highlights, or None.")
    selected = param.Parameter((), doc="The ids that Review is narrowed to. Empty for all.")
    side_bar = param.Boolean(True, label="Show or hide the side bar")
    sent_to_review = param.Event(precedence=-1, doc="Fires after `go_to` and `review_episodes`.")
    is_writing = param.Boolean(precedence=-1, doc="Whether one of its jobs is writing files.")
    finding_to_fix = param.Parameter(precedence=-1, doc="The finding whose button was just pressed, or None.")
    notice = param.Parameter(precedence=-1, doc="What has changed on disk, as text and a severity, or None.")

    def __init__(
        self,
        dataset: Dataset,
        *,
        access: Access | None = None,
        review: Path | None = None,
        embodiments: Mapping[object, Any] | None = None,
        first_paint: Event | None = None,
        **params: Any,
    ) -> None:
        position: dict[str, Any] = {
            name: params.pop(name) for name in ("episode", "frame", "view", "trainer") if name in params
        }
        super().__init__(dataset=dataset, **params)
        self.access = access or Access()
        self.catalog = DatasetCatalog([dataset], self.access, review is not None)
        self.dispatch = current_dispatch()
        self._settings, self._first_paint = settings(), first_paint
        self.review_files = {dataset_id(dataset): review}
        self._on_close: list[Callable[[], object]] = []
        self._jobs: list[Job] = []
        self.verdict_snapshot: VerdictSnapshot | None = None
        self._first_embodiments = embodiments or {}
        self._left_states: dict[object, dict[Options, dict[str, Any]]] = {}  # by `dataset_id`
        self._own_embodiments: dict[object, Any] = {}  # likewise
        self._options: dict[type[Options], Any] = {}
        self.pages = {page.name: self.options_of(page.view.options_class) for page in built_in(Page)}
        self.suggest(embodiment=self.first_embodiment)
        self.offer("view", {page.label: page.name for page in built_in(Page)})
        self.offer("trainer", {"Any": None} | {each.label: each.name for each in built_in(Trainer)})
        self._polls: list[Poll] = []
        save = not self.access.read_only

        def of_dataset(label: str, function: Callable[..., Any], *more: Any) -> SharedJob:
            return self.shared_job(label, lambda: partial(function, self.dataset, self.review_file, *more))

        self.resolved_embodiment = self.shared_job("Reading the episodes", self._plan_embodiment)
        self.verdicts = self.shared_job("Reading verdicts", lambda: self.disk.plan_verdicts())
        self.kept_selection = of_dataset("Reading verdicts", compute.select_kept_frames)
        self.summaries = of_dataset("Summarising", compute.summarize_features, False, save)
        self.unfiltered_summaries = of_dataset(
            "Summarising all frames", compute.summarize_features, True, save
        )
        self.relative_summaries = self.shared_job(
            "Summarising relative actions",
            lambda: self.plan(compute.summarize_relative_actions, self.review_file, save),
        )
        self.ranking = self.shared_job("Ranking episodes", partial(self.plan, compute.rank_episodes, save))
        self.mse = self.shared_job("Comparing state and action", partial(self.plan, compute.rank_mse, save))
        self.findings = self.shared_job("Checking the dataset", self._plan_findings)
        self.plugin_checks = self.shared_job(
            "Running your checks", lambda: partial(compute.run_plugin_checks, self.dataset)
        )
        self.success = self.shared_job("Reading success", lambda: partial(recorded_success, self.dataset))
        self.pictures = PicturePass(self)
        self.pictures.param.watch(lambda event: self.findings.invalidate(), "may_download_videos")
        self._verdict_dependents = (self.kept_selection, self.summaries, self.relative_summaries)
        self._embodiment_dependents = (self.relative_summaries, self.ranking, self.mse, self.findings)
        for job in self._embodiment_dependents:
            job.depends_on = self.resolved_embodiment

        # These run before any view's watcher, so that no view sees a result of other inputs.
        self.param.watch(self._on_input_changed, ["dataset", *EMBODIMENT_OPTIONS])
        self.param.watch(lambda event: self.findings.invalidate(), "trainer")
        self.resolved_embodiment.param.watch(self._on_embodiment_loaded, ["value", "error"])
        self.verdicts.param.watch(self._update_verdict_snapshot, "value")
        # The precedence lets a widget take the new value before its old one leaves the choices.
        self.param.watch(self._offer_embodiments, ["dataset", "embodiment"], precedence=1)
        self.resolved_embodiment.param.watch(self._offer_keys, ["value", "error"])
        self._offer_embodiments()
        self._offer_keys()
        self.disk = DiskWatcher(self)
        self.param.update(position)
        self.resolved_embodiment.request()
        watch_verdicts(self)

    @property
    def read_only(self) -> bool:
        """Whether every write is turned off."""
        return self.access.read_only

    @property
    def first_embodiment(self) -> Any:
        """The embodiment that this dataset starts with."""
        return self._first_embodiments.get(dataset_id(self.dataset))

    @property
    def review_file(self) -> Path | None:
        """The file of verdicts that was named for this dataset, if it isn't the dataset's own."""
        return self.review_files.get(dataset_id(self.dataset))

    @property
    def has_unused_edits(self) -> bool:
        """Whether it keeps an edited embodiment that is not in use, and so not in the address."""
        own = self._own_embodiments.values()
        return any(isinstance(each, Embodiment) and each != self.embodiment for each in own)

    def options_of(self, kind: type[PageOptions]) -> PageOptions:
        """This session's options of that class. All views of one page share them."""
        if kind not in self._options:
            self._options[kind] = kind()
        return self._options[kind]

    def state(self) -> dict[str, Any]:
        """It also has the embodiment options that a page has suggested, since every page uses them."""
        return self._embodiment_state(self.dataset, {}) | super().state()

    def require_position(self, episode: int, frame: int = 0) -> None:
        """Raise unless the dataset has that episode and frame."""
        if episode not in self.dataset.episodes:
            self.dataset.select([episode])
        if frame > (last := self.dataset.episodes[episode].length - 1):
            raise RobolensError(f"Episode {episode} has frames 0 to {last}, not frame {frame}.")

    def command_line(self, arguments: Sequence[str]) -> str:
        """A robolens command for a shell. `DATASET` in `arguments` stands for the session's dataset.

        It includes the options that are needed to open the dataset as the session did. The placeholder
        stays for a dataset without files, and for several where the command takes one.
        """
        dataset, format = self.dataset, format_of(self.dataset)
        is_pooling = any(list(arguments[: len(each)]) == each for each in _POOLING_COMMANDS)
        paths = [str(each.root or "DATASET") for each in (datasets_in(dataset) if is_pooling else [dataset])]
        words = [word for each in arguments for word in (paths if each == "DATASET" else [each])]
        if format and not format.is_built_in:
            files = filter(None, os.environ.get(PLUGIN_FILES, "").split(os.pathsep))
            words = [*(word for file in files for word in ("--plugin", file)), *words]
        if "DATASET" in arguments:
            words += datasets_in(dataset)[0].open_options.arguments()
        return command_line(["robolens", *words])

    def go_to(
        self,
        episode: int,
        frame: int = 0,
        feature: str | None = None,
        dimension: int | None = None,
        *,
        keeps_queue: bool = False,
    ) -> None:
        """Show that moment in the player, with that dimension highlighted.

        Args:
            keeps_queue: The episode was picked from the queue, so its order and its selection stay.
        """
        focus = None if feature is None or dimension is None else (feature, int(dimension))
        self.require_position(episode)
        selected = self.selected if episode in self.selected else ()
        self.param.update(
            episode=int(episode), frame=int(frame), focus=focus, selected=selected, view="review"
        )
        if not keeps_queue:
            self.param.trigger("sent_to_review")

    def go_to_finding(self, episode: int, finding: Finding, *, keeps_queue: bool = False) -> None:
        """Show the first frame of `finding` in the player, with its dimension highlighted."""
        last = self.dataset.episodes[episode].length - 1
        frame = min(max(finding.frames[0], 0), last) if finding.frames else 0
        self.go_to(episode, frame, finding.feature, finding.dimension, keeps_queue=keeps_queue)

    def review_episodes(self, episodes: Iterable[int]) -> None:
        """Show Review narrowed to these episodes, from the worst."""
        ids = self.dataset.select(episodes).episodes
        chosen = set(ids)
        worst = next((each.episode for each in self.ranking.value or () if each.episode in chosen), ids[0])
        position = {} if self.episode in chosen else {"episode": worst, "frame": 0}
        self.param.update(selected=ids, view="review", **position)
        self.param.trigger("sent_to_review")

    @contextmanager
    def changing_verdicts(self) -> Iterator["Review"]:
        """The dataset's review, to mark or undo in. The views are updated once the change is on disk."""
        self.access.require_writing()
        try:
            # Waiting for the new dataset could put the verdict on an episode that the user has not seen.
            if self.disk.is_outdated:
                raise DatasetChangedError(f"{self.dataset.name} has changed on disk.")
            yield self.verdicts.wait()
        except DatasetChangedError as error:
            self.reopen()
            raise RobolensError(describe_error(error, writing=True)) from error
        finally:
            self.reload_verdicts()

    def reload_verdicts(self) -> None:
        """Show the verdicts that were given since the last call, here or by another tab or process."""
        try:
            changed = self.verdicts.value is not None and self._update_verdict_snapshot()
        except RobolensError as error:
            self.reopen_after(error)
            self.invalidate_verdicts()  # each view then shows why they cannot be read
            return
        if changed:
            self.verdicts.param.trigger("value")

    def invalidate_verdicts(self) -> None:
        """Open the files of verdicts again, and forget all that follows from them."""
        _invalidate([self.verdicts, *self._verdict_dependents])

    def reopen(self) -> None:
        """Open the dataset again. The chosen options stay, and so does the episode if it still exists.

        Every result is forgotten at once. `dataset` is replaced once the files have stopped changing.
        """
        self.disk.reopen()

    def reopen_after(self, error: Exception) -> None:
        """Open the dataset again if `error` says that its rows or metadata have changed."""
        self.disk.reopen_after(error)

    def invalidate_embodiment(self) -> None:
        """Read the embodiment again, and forget all that follows from it."""
        _invalidate([self.resolved_embodiment, *self._embodiment_dependents])
        self.resolved_embodiment.request()

    def invalidate_all(self) -> None:
        """Forget every result, including those of the views' shared jobs."""
        _invalidate([job for job in self._jobs if isinstance(job, SharedJob)])

    def poll(self) -> Poll:
        """A new `Poll`, which stops when this session closes."""
        self._polls.append(Poll(self.dispatch, self._first_paint))
        return self._polls[-1]

    def job(self, label: str, *, writes: bool = False) -> Job:
        """A new `Job`, which stops when this session closes. Give `writes` if it writes files."""
        job = Job(label, self.dispatch, self._settings)
        job.writes, job.on_error = writes, self.reopen_after
        if writes:
            job.param.watch(self._update_is_writing, "running")
        self._jobs.append(job)
        return job

    def shared_job(self, label: str, plan: Callable[[], Work | None]) -> SharedJob:
        """A new `SharedJob`, which stops when this session closes."""
        job = SharedJob(
            label,
            self.dispatch,
            self._settings,
            lambda: None if self.disk.is_outdated else plan(),
            self._first_paint,
        )
        job.on_error, job.before_waiting = self.reopen_after, lambda: self.disk.wait_until_reopened()
        self._jobs.append(job)
        return job

    def plan(self, function: Callable[..., Any], *more: Any) -> Work | None:
        """The work `function(dataset, embodiment, *more)`, or None until the embodiment is known."""
        if error := self.resolved_embodiment.error:
            return partial(_fail, error)
        embodiment = self.resolved_embodiment.value
        return embodiment and partial(function, self.dataset, embodiment, *more)

    def on_close(self, callback: Callable[[], object]) -> None:
        """Have `callback` called when the session ends."""
        self._on_close.append(callback)

    def close(self) -> None:
        """Stop all work, and free the views and results."""
        with ExitStack() as stack:  # if one callback fails, the others still run
            for poll in self._polls:
                poll.stop()
            for job in self._jobs:
                stack.enter_context(param.parameterized.discard_events(job))
                stack.callback(job.clear)
            for callback in self._on_close:
                stack.callback(callback)
            self._on_close = []

    def _update_is_writing(self, event: Any) -> None:
        self.is_writing = any(job.writes and job.running for job in self._jobs)

    @property
    def chosen_embodiment(self) -> "Embodiment | None":
        """The resolved embodiment, if the user chose it or its keys."""
        is_chosen = self.embodiment is not None or self.state_key or self.action_key
        embodiment: Embodiment | None = self.resolved_embodiment.value if is_chosen else None
        return embodiment

    def _plan_embodiment(self) -> Work:
        options = (getattr(self, name) for name in EMBODIMENT_OPTIONS)
        return partial(compute.resolve_embodiment, self.dataset, *options)

    def _plan_findings(self) -> Work | None:
        if not self.resolved_embodiment.is_done:
            return None
        # An inferred embodiment is left to `check`, which also reports why there is none.
        embodiment = self.chosen_embodiment
        return partial(
            compute.check_dataset, self.dataset, embodiment, self.trainer, self.pictures.may_download_videos
        )

    def _on_input_changed(self, *events: Any) -> None:
        before = {event.name: event.old for event in events}
        stale = [self.resolved_embodiment, *self._embodiment_dependents]
        if "dataset" in before:
            stale += [self.verdicts, self.kept_selection, self.plugin_checks, self.success]
            _invalidate([*stale, self.summaries, self.unfiltered_summaries], partial(self._enter, before))
        else:
            _invalidate(stale)
        if "dataset" in before or "embodiment" in before:
            self.disk.watch_settings_files()
        self.resolved_embodiment.request()

    def _enter(self, before: Mapping[str, Any]) -> None:
        """Set the options for a new `dataset`. `before` has the old values of those that were set with it."""
        left, entered = dataset_id(before["dataset"]), dataset_id(self.dataset)
        position = {name: self._defaults[name] for name in POSITION} | self.disk.on_dataset_changed()
        self.param.update({name: value for name, value in position.items() if name not in before})
        if left == entered:
            return
        self._left_states[left] = {each: each.state() for each in self._options.values()}
        self._left_states[left][self] = self._embodiment_state(before["dataset"], before)
        states, self.errors = self._left_states.get(entered, {}), {}
        self._defaults |= dict.fromkeys(EMBODIMENT_OPTIONS) | {"embodiment": self.first_embodiment}
        self.restore(states.get(self, {}), [name for name in EMBODIMENT_OPTIONS if name not in before])
        for options in list(self._options.values()):
            options.start_over(states.get(options, {}))

    def _embodiment_state(self, dataset: Dataset, before: Mapping[str, Any]) -> dict[str, Any]:
        first = {"embodiment": self._first_embodiments.get(dataset_id(dataset))}
        values = {name: before.get(name, getattr(self, name)) for name in EMBODIMENT_OPTIONS}
        return {name: each for name, each in values.items() if name in self.chosen or each != first.get(name)}

    def _on_embodiment_loaded(self, *events: Any) -> None:
        if self.resolved_embodiment.is_done:
            for job in self._embodiment_dependents:
                job.param.trigger("outdated")

    def _offer_embodiments(self, *events: Any) -> None:
        """The last embodiment that is not a tag stays among them, so that a look at another loses no edit."""
        dataset = dataset_id(self.dataset)
        tags = [*fitting_tags(self.dataset), *(TAG_NAMES[tag] for tag in BUILT_IN)]
        if self.embodiment not in (None, INFERRED, *tags, self.first_embodiment):
            self._own_embodiments[dataset] = self.embodiment
        own = filter(None, [self._own_embodiments.get(dataset), self.first_embodiment])
        choices = {"Automatic": None} | {self._label(each): each for each in (*own, INFERRED, *tags)}
        self.offer("embodiment", choices, self._defaults["embodiment"], strict=False)

    def _offer_keys(self, *events: Any) -> None:
        resolved = self.resolved_embodiment.value
        if events and not self.resolved_embodiment.is_done:
            return
        keys = {key: key for key in self.dataset.numeric_keys if key not in BOOKKEEPING}
        for name, side in (("state_key", "states"), ("action_key", "actions")):
            in_use = () if getattr(self, name) else (each.feature for each in getattr(resolved, side, ()))
            automatic = ", ".join(dict.fromkeys(in_use))
            choices = {f"{automatic} (auto)" if automatic else "Automatic": None} | keys
            self.offer(name, choices, self._defaults[name], strict=False)

    def _label(self, value: Any) -> str:
        if isinstance(value, Embodiment):
            return f"{value.name} (yours)"
        return {None: "Automatic", INFERRED: "Inferred"}.get(value) or Path(str(value)).name

    def _update_verdict_snapshot(self, *events: Any) -> bool:
        """Whether the verdicts have changed. The results that depend on them are invalidated."""
        review, before = self.verdicts.value, self.verdict_snapshot
        now = self.verdict_snapshot = None if review is None else VerdictSnapshot.of(review)
        if before and now and not before.keeps_same_frames(now):
            _invalidate(self._verdict_dependents)
        return before != now

    def _on_set(self, *events: Any) -> None:
        """A page, trainer, episode or frame that does not exist is refused, and the old one stays."""
        before = {event.name: event.old for event in events}
        try:
            find_page(self.view)
            if self.trainer is not None:
                find(Trainer, self.trainer)
            if "selected" in before and len(self.selected):
                self.dataset.select(self.selected)
            if self.episode is not None and {"episode", "frame"} & before.keys():
                starts_anew = "frame" not in before and before["episode"] != self.episode
                self.require_position(self.episode, 0 if starts_anew else self.frame)
                if starts_anew:
                    self.frame = 0
        except RobolensError:
            with param.parameterized.discard_events(self):
                self.param.update(before)
            raise
        super()._on_set(*events)


def _invalidate(stale: Sequence[SharedJob], meanwhile: Callable[[], object] = lambda: None) -> None:
    """Forget these results together. Views are told afterwards, so none sees an old one beside a new one."""
    with ExitStack() as stack:
        for job in stale:
            stack.callback(job.param.trigger, "outdated")
        for job in stale:
            stack.enter_context(param.parameterized.batch_call_watchers(job))
            job.clear()
        meanwhile()


def _fail(message: str) -> None:
    raise RobolensError(message)
