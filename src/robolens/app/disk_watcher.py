"""Notices when another program changes a session's files, and opens the dataset again."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.app.computations import open_verdicts
from robolens.app.jobs import Work
from robolens.app.new_episodes import open_if_grown
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE, Fingerprint
from robolens.datasets.modality import modality_path
from robolens.display import join_names, pluralize
from robolens.errors import DatasetChangedError, RobolensError
from robolens.files import typed_path
from robolens.formats.opening import reopen_dataset
from robolens.verdicts.identity import identify, locate
from robolens.verdicts.records import EpisodeIdentity

if TYPE_CHECKING:
    from robolens.app.session import Session
    from robolens.verdicts.review import Review

_MAX_IDENTIFIED = 2_000  # episodes, whose rows are read so that they can be found again
SECONDS_UNCHANGED = 0.7  # how long the files must stay the same before they are opened again


@dataclass(frozen=True)
class _ReopenedDataset:
    """The dataset as it is on disk.

    Attributes:
        ids: The present id of each episode that was found again, by the id that it had.
    """

    dataset: Dataset
    ids: Mapping[int, int]


class DiskWatcher:
    """Polls the dataset's rows, videos and settings, opens it again after a change, and says so.

    Episodes that are only added are offered instead, and the results on screen stay.

    Attributes:
        latest: The session's dataset with the new episodes, if there are any. The player and the
            verdicts use it, since an outdated dataset refuses to read.
        is_outdated: Whether the files have changed and are not open again yet. No result exists meanwhile.
    """

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.is_outdated, self.latest = False, session.dataset
        self._identities: dict[int, EpisodeIdentity] = {}  # of the episodes that the user has opened
        self._earlier_review: Review | None = None  # whose steps to undo still hold
        self._restored_position: dict[str, Any] = {}
        self._episodes_before: int | None = None
        self._reopening, self._identifying = session.job("Opening again"), session.job("Reading the episode")
        self._comparing = session.job("Looking for new episodes")
        self._rows_poll, self._media_poll = session.poll(), session.poll()
        self._settings_poll, self._retry_poll = session.poll(), session.poll()
        session.param.watch(self._identify_episodes, ["dataset", "episode", "selected"], precedence=1)
        self._comparing.param.watch(lambda event: self.reopen() if event.new else None, "error")
        self._reopening.param.watch(self._on_reopening_error, "error")
        self._watch_dataset_files()
        self.watch_settings_files()

    @property
    def has_new_episodes(self) -> bool:
        """Whether episodes are on offer, which `reopen` loads."""
        return self.latest is not self._session.dataset and not self.is_outdated

    def plan_verdicts(self) -> Work:
        """The work that opens the verdicts. After new episodes were loaded, Undo goes on from before."""
        earlier, self._earlier_review = self._earlier_review, None
        if earlier and earlier.dataset.cache_key == self.latest.cache_key:
            return partial(earlier.continued_on, self.latest)
        return partial(open_verdicts, self.latest, self._session.review_file)

    def reopen(self) -> None:
        """Forget every result at once, and replace the dataset once its files have stopped changing."""
        session = self._session
        if self._reopening.running:
            return
        if not self.is_outdated:
            self._earlier_review = session.verdicts.value if self.has_new_episodes else None
            self.is_outdated = True
            self._episodes_before = (
                len(session.dataset.episodes) if session.resolved_embodiment.value else None
            )
            self._comparing.clear()
            for poll in (self._rows_poll, self._media_poll, self._settings_poll):
                poll.stop()
            session.notice = f"{session.dataset.name} has changed on disk. Opening it again…", "warning"
            session.invalidate_all()
        work = partial(_reopen_and_locate, session.dataset, self._episodes_in_use(), dict(self._identities))
        self._reopening.start(work, then=self._on_reopened)

    def reopen_after(self, error: Exception) -> None:
        """Open the dataset again if `error` says that its rows or metadata have changed."""
        dataset = self._session.dataset
        # Checking only the metadata is quick, and usually enough.
        if isinstance(error, DatasetChangedError) and (
            self.is_outdated or dataset.has_changed([]) or dataset.has_changed()
        ):
            self.reopen()

    def wait_until_reopened(self) -> None:
        """Return once the session's dataset is not outdated."""
        if self.is_outdated:
            self.reopen()
            self._reopening.wait()

    def reload_settings(self, *, quietly: bool = False) -> None:
        """Recompute what depends on a metadata file or on the embodiment's file, if one has changed.

        `quietly` leaves out the notice. Use it after the page's own write.
        """
        session = self._session
        if self.is_outdated or session.dataset.has_changed([]):
            (self.reopen if quietly or self.is_outdated else self._look_for_new_episodes)()
            return
        before = self._settings_files.stamps
        self.watch_settings_files()
        now = self._settings_files.stamps
        changed = [Path(path) for path in sorted({*before, *now}) if before.get(path) != now.get(path)]
        if not changed:
            return
        if not (quietly or session.is_writing):
            names = join_names([path.name for path in changed])
            session.notice = f"{names} changed on disk. The page shows the new content.", "note"
        modality = modality_path(session.dataset)
        if {modality and modality.absolute(), self._embodiment_file}.isdisjoint(changed):
            session.findings.invalidate()
        else:
            session.invalidate_embodiment()

    def on_dataset_changed(self) -> dict[str, Any]:
        """Watch the session's new dataset, and return the session parameters that it starts with."""
        position = self._restored_position
        if not position:
            self._reopening.clear()
        self._restored_position, self._identities, self.is_outdated = {}, {}, False
        self.latest = self._session.dataset
        self._identifying.clear()
        self._comparing.clear()
        self._watch_dataset_files()
        return position or {"notice": None}

    def watch_settings_files(self) -> None:
        """Watch the metadata files and the embodiment's file, starting from their present state."""
        session = self._session
        look = partial(_settings_fingerprint, session.dataset, self._embodiment_file, session.review_file)
        self._settings_files = look()
        self._settings_poll.start(look, self.reload_settings, seen=self._settings_files)

    @property
    def _embodiment_file(self) -> Path | None:
        source = self._session.embodiment
        is_file = isinstance(source, str | os.PathLike) and Path(source).suffix
        return typed_path(source).absolute() if is_file else None

    def _watch_dataset_files(self) -> None:
        self._retry_poll.stop()
        self._rows_poll.start(self.latest.has_changed, self._look_for_new_episodes, seen=False)
        if self.has_new_episodes:  # their videos are still coming
            self._media_poll.stop()
        else:
            media = partial(_media_fingerprints, self.latest)
            self._media_poll.start(media, self._on_media_changed, on_stable=self.reopen)

    def _look_for_new_episodes(self) -> None:
        if not (self._comparing.running or self.is_outdated):
            self._media_poll.stop()
            self._comparing.start(partial(open_if_grown, self._session.dataset), then=self._on_compared)

    def _on_compared(self, grown: Dataset | bool) -> None:
        session = self._session
        if not isinstance(grown, Dataset):
            self.reopen()
            return
        self.latest, shown = grown, len(session.dataset.episodes)
        new = pluralize(len(grown.episodes) - shown, "new episode")
        session.notice = (
            f"{session.dataset.name} has {new} on disk. This page shows the earlier {shown:,}.",
            "note",
        )
        self._watch_dataset_files()
        if review := session.verdicts.value:
            self._comparing.start(partial(review.continued_on, grown), then=self._continue_verdicts)

    def _continue_verdicts(self, review: "Review") -> None:
        self._session.verdicts.value = review
        self._watch_dataset_files()  # a change that came meanwhile was not looked at

    def _on_media_changed(self) -> None:
        """The numbers stay on screen meanwhile, since copying videos can take hours."""
        session = self._session
        if session.dataset.has_changed([]):  # they may be those of new episodes
            self._look_for_new_episodes()
            return
        session.notice = f"The videos or pictures of {session.dataset.name} are changing on disk.", "warning"
        if session.findings.value is not None:
            session.findings.invalidate()

    def _episodes_in_use(self) -> list[int]:
        episode = self._session.episode
        return list(dict.fromkeys([*([] if episode is None else [episode]), *self._session.selected]))

    def _identify_episodes(self, *events: Any) -> None:
        dataset = self.latest
        ids = [id for id in self._episodes_in_use()[:_MAX_IDENTIFIED] if id not in self._identities]
        if ids and dataset.has_episodes and not self.is_outdated:
            work = partial(_read_identities, dataset, ids)
            self._identifying.start(work, then=self._identities.update)

    def _on_reopening_error(self, event: Any) -> None:
        if error := self._reopening.error:
            name = self._session.dataset.name
            self._session.notice = f"{name} cannot be shown. {error} The page keeps trying.", "error"
            self._retry_poll.start(time.monotonic, self.reopen)  # the clock changes at every poll

    def _on_reopened(self, reopened: _ReopenedDataset) -> None:
        session, dataset, ids = self._session, reopened.dataset, reopened.ids
        episode = ids.get(session.episode) if session.episode is not None else None
        selected = tuple(sorted(ids[id] for id in session.selected if id in ids))
        text = [f"{dataset.name} changed on disk and was opened again."]
        if self._episodes_before not in (None, len(dataset.episodes)):
            count = pluralize(len(dataset.episodes), "episode")
            text += [f"It has {count}, and had {self._episodes_before:,}."]
        if episode is None and session.episode is not None:
            text += [f"Episode {session.episode}, which was open, has changed or is gone."]
        elif episode != session.episode:
            text += [f"Episode {session.episode}, which was open, is episode {episode} now."]
        if len(selected) < len(session.selected):
            text += [f"{len(selected):,} of the {len(session.selected):,} chosen episodes were found again."]
        feature = session.focus and dataset.features.get(session.focus[0])
        self._restored_position = {
            "episode": episode,
            "frame": 0 if episode is None else session.frame,
            "focus": session.focus if feature and feature == session.dataset.features[feature.key] else None,
            "selected": selected,
            "notice": (" ".join(text), "note" if episode == session.episode else "warning"),
        }
        session.dataset = dataset


def _read_identities(dataset: Dataset, ids: Sequence[int]) -> dict[int, EpisodeIdentity]:
    """What identifies these episodes after a change. It has to be read before the files change."""
    identities = identify(dataset, ids)
    dataset.require_unchanged(ids)
    return dict(zip(ids, identities, strict=True))


def _reopen_and_locate(
    dataset: Dataset, ids: Sequence[int], identities: Mapping[int, EpisodeIdentity]
) -> _ReopenedDataset:
    """Open `dataset` again, and find the episodes `ids` in it by their `identities`.

    It is refused while the files go on changing.
    """
    opened = reopen_dataset(dataset)
    if opened is dataset and dataset.has_changed():
        raise RobolensError("It is made from a dataset whose files have changed. Make it again.")
    if opened is dataset or opened.fingerprint == dataset.fingerprint:
        opened.episodes  # noqa: B018 - reads the index here, and not on the event loop
        return _ReopenedDataset(opened, {id: id for id in ids})
    time.sleep(SECONDS_UNCHANGED)
    known = [identities[id] for id in ids if id in identities]
    try:
        opened.require_unchanged()
        found = locate(opened, known) if opened.episodes and known else {}
        opened.require_unchanged()
    except DatasetChangedError:
        raise RobolensError("Another program is still writing to it.") from None
    return _ReopenedDataset(opened, {each.episode: id for each, id in found.items() if id is not None})


def _media_fingerprints(dataset: Dataset) -> list[Fingerprint]:
    """The present state of the video and image files of each stored dataset."""
    has_images = any(feature.dtype == "image" for feature in dataset.features.values())
    fingerprints = []
    for stored in dataset.stored_datasets:
        # While a recorder encodes videos, it keeps each frame in images/ for a moment.
        ignored = {stored.metadata_folder and stored.metadata_folder.name, None if has_images else "images"}
        paths = [path for path in stored.other_files() if path not in ignored]
        fingerprints.append(Fingerprint.take(stored.fingerprint.root, paths))
    return fingerprints


def _settings_fingerprint(
    dataset: Dataset, embodiment_file: Path | None, review_file: Path | None
) -> Fingerprint:
    """The present state of the embodiment's file, and of the metadata files other than the verdicts."""
    paths = [] if embodiment_file is None else [embodiment_file]
    verdicts = {VERDICTS_FILE, review_file and review_file.name}
    with suppress(OSError):
        found = dataset.metadata_folder.iterdir() if dataset.metadata_folder else ()
        paths += [p for p in found if p.name not in verdicts and not p.name.startswith(".") and p.is_file()]
    return files_fingerprint(paths)


def files_fingerprint(paths: Sequence[Path]) -> Fingerprint:
    """The present state of files in any folders. Its stamps are keyed by absolute path."""
    stamps = {str(p.absolute()): Fingerprint.take(p.parent, [p.name]).stamps[p.name] for p in paths}
    return Fingerprint(Path(), stamps)
