"""Datasets on the Hugging Face Hub: metadata and rows are downloaded at once, and videos when needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from robolens.errors import RobolensError
from robolens.files import as_int, read_text, write_atomic
from robolens.formats.lerobot import LeRobotFormat
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts, running

_VERSION_TAGS = ("v3.0", "v2.1", "v2.0")  # in order of preference
_STARTED, _COMPLETE = "started", "whole"  # as stored in the cache
_PARALLEL_DOWNLOADS = 8


class HubUnreachableError(RobolensError):
    """The Hub gave no answer, so a copy on disk may be used instead."""


@dataclass(frozen=True)
class CachedRepo:
    """One repo's folder in the Hub cache, in the layout of `huggingface_hub`.

    robolens marks a download as started before its first file, and as complete after its last.
    """

    cache: Path
    repo_id: str

    @property
    def folder(self) -> Path:
        return self.cache / f"datasets--{self.repo_id.replace('/', '--')}"

    def snapshot(self, commit: str) -> Path:
        return self.folder / "snapshots" / commit

    def find_commit(self, revision: str | None) -> str | None:
        """The commit on disk for `revision`; without one, for the highest format version, else the newest."""
        if revision and re.fullmatch("[0-9a-f]{40}", revision):
            return revision if self.snapshot(revision).is_dir() else None
        for name in [revision] if revision else [*self._default_revisions(), *_VERSION_TAGS[1:], "main"]:
            commit = _read_line(self.ref_file(name)) or ""
            if commit.isalnum() and self.snapshot(commit).is_dir():
                return commit
        snapshots = [] if revision else list(self.folder.glob("snapshots/[!.]*"))
        return max(snapshots, key=lambda path: path.stat().st_mtime).name if snapshots else None

    def is_default(self, commit: str) -> bool:
        """Whether `commit` may be opened without asking the Hub when no revision is named.

        A commit that robolens downloaded only because the user named it may not.
        """
        return self.state(commit) is None or commit in map(self.find_commit, self._default_revisions())

    def state(self, commit: str) -> str | None:
        """How far robolens has downloaded a commit. None for a snapshot that another program made."""
        return _read_line(self.marker_file(commit))

    def download(self, commit: str, file: str, force: bool = False) -> None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import tqdm

        class HiddenBar(tqdm):  # robolens shows one progress bar for all files
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"disable": True})

        hf_hub_download(
            self.repo_id,
            file,
            repo_type="dataset",
            revision=commit,
            cache_dir=self.cache,
            force_download=force,
            tqdm_class=HiddenBar,
        )

    def _default_revisions(self) -> list[str]:
        return list(filter(None, [_VERSION_TAGS[0], _read_line(self.marker_file("default"))]))

    def marker_file(self, name: str) -> Path:
        return self.folder / ".robolens" / name

    def ref_file(self, revision: str) -> Path:
        if not (name := safe_path(revision)):
            raise RobolensError(f"{revision!r} is not a revision. Give a branch, a tag or a commit.")
        return self.folder / "refs" / name


def find_repo(home: Path, repo_id: str) -> Path | None:
    """The folder of a repo under LeRobot's `home`, if it is on disk."""
    repo = CachedRepo(home / "hub", repo_id)
    commit = repo.find_commit(None)
    snapshots = [repo.snapshot(commit)] if commit and repo.state(commit) != _STARTED else []
    return next(filter(LeRobotFormat().detect, [home / repo_id, *snapshots]), None)


def open_repo(home: Path, repo_id: str, revision: str | None, force: bool) -> LeRobotDataset:
    """The repo from under LeRobot's `home` if it is complete there, and else from the Hub.

    A branch or tag that the user names may have moved, so the Hub is asked about it.
    """
    if LeRobotFormat().detect(home / repo_id) and not (revision or force):
        return LeRobotDataset((home / repo_id).absolute(), repo_id)
    repo = CachedRepo(home / "hub", repo_id)
    commit = repo.find_commit(revision)
    cached, state = None, commit and repo.state(commit)
    if commit and not force and state != _STARTED:
        with suppress(RobolensError):
            cached = _open_snapshot(repo, commit)
        is_current = repo.is_default(commit) if revision is None else revision == commit
        if cached and is_current and (state == _COMPLETE or _has_all_episodes(cached)):
            return cached
    try:
        return _open_snapshot(repo, _download_repo(repo, revision, force))
    except HubUnreachableError as error:
        if cached:
            return cached  # its findings name what it lacks
        if commit and repo.state(commit) == _STARTED:
            raise RobolensError(
                f"The download of {repo.repo_id} was interrupted and is not whole. {error}"
            ) from error
        raise


def _read_line(path: Path) -> str | None:
    return read_text(path).strip() if path.is_file() else None


def _open_snapshot(repo: CachedRepo, commit: str) -> LeRobotDataset:
    return LeRobotDataset(repo.snapshot(commit), repo.repo_id, HubFiles(repo, commit))


def _has_all_episodes(dataset: LeRobotDataset) -> bool:
    declared = as_int(dataset.info.get("total_episodes")) or 1
    return len(dataset.episodes) >= declared and not any(
        finding.check.startswith("missing") for finding in dataset.findings
    )


def _download_repo(repo: CachedRepo, revision: str | None, force: bool) -> str:
    """Download the metadata and the rows, and return the commit."""
    from huggingface_hub import HfApi

    api, is_default = HfApi(), revision is None
    with _hub_errors(repo.repo_id, revision):
        if revision is None:
            refs = api.list_repo_refs(repo.repo_id, repo_type="dataset")
            names = {ref.name for ref in (*refs.branches, *refs.tags)}
            revision = next((version for version in _VERSION_TAGS if version in names), "main")
        commit = api.dataset_info(repo.repo_id, revision=revision).sha or revision
        files = api.list_repo_files(repo.repo_id, repo_type="dataset", revision=commit)
    if "meta/info.json" not in files:
        raise RobolensError(
            f"{repo.repo_id} has no meta/info.json at {revision}: it is not a LeRobot dataset."
        )
    metadata = [file for file in files if file.startswith("meta/")]
    rows = [file for file in files if file.endswith(".parquet") and not file.startswith("meta/")]
    # A forced download also renews the videos that are on disk. The others come when they are needed.
    others = sorted(set(files) - {*metadata, *rows}) if force else []
    videos = [file for file in others if (repo.snapshot(commit) / file).exists()]
    if repo.state(commit) != _COMPLETE:  # files are replaced atomically, so a second download loses none
        write_atomic(repo.marker_file(commit), f"{_STARTED}\n", backup=False)
    download = partial(repo.download, commit, force=force)
    with running(workers=_PARALLEL_DOWNLOADS), _hub_errors(repo.repo_id, revision, downloading=True):
        for kind, wanted in (("metadata", metadata), ("rows", rows), ("videos", videos)):
            if wanted:
                list(map_parts(download, wanted, f"Downloading {kind}", local=True))
    write_atomic(repo.marker_file(commit), f"{_COMPLETE}\n", backup=False)
    if revision != commit:
        write_atomic(repo.ref_file(revision), commit, backup=False)
    if is_default:
        write_atomic(repo.marker_file("default"), revision, backup=False)
    return commit


@dataclass(frozen=True)
class HubFiles:
    """The files of one commit on the Hub, of which only some may be on disk."""

    repo: CachedRepo
    commit: str

    def download(self, file: str) -> None:
        """Download a file, unless the repo lacks it or offline mode is on."""
        from huggingface_hub import constants, errors

        if not constants.HF_HUB_OFFLINE:
            with (
                _hub_errors(self.repo.repo_id, self.commit, downloading=True),
                suppress(errors.RemoteEntryNotFoundError),
            ):
                self.repo.download(self.commit, file)

    def list(self) -> list[str] | None:
        """The paths of all files, or None if the Hub does not answer."""
        from huggingface_hub import HfApi

        with suppress(RobolensError), _hub_errors(self.repo.repo_id, self.commit):
            return HfApi().list_repo_files(self.repo.repo_id, repo_type="dataset", revision=self.commit)
        return None


@contextmanager
def _hub_errors(repo_id: str, revision: str | None, downloading: bool = False) -> Iterator[None]:
    """Turn the errors of the Hub's client into ours."""
    try:
        yield
    except RobolensError:
        raise
    except Exception as error:  # the HTTP client's own errors differ between releases of the library
        raise _convert_error(error, repo_id, revision, downloading) from error


def _convert_error(
    error: BaseException, repo_id: str, revision: str | None, downloading: bool
) -> RobolensError:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return RobolensError(f"{repo_id} is gated. Ask for access on its Hub page, then {log_in}.")
    if isinstance(error, errors.RevisionNotFoundError):
        return RobolensError(f"{repo_id} has no revision {revision!r}. Leave it out for the newest format.")
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status in (401, 403):
        return RobolensError(
            f"{repo_id} was not found, as a folder or on the Hub. Check the name; if it is private, {log_in}."
        )
    if status == 429:
        return HubUnreachableError(
            f"The Hub's rate limit was reached while downloading {repo_id}. Wait a few minutes, or {log_in} "
            "for a higher limit. The files downloaded so far are kept."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return HubUnreachableError(
            f"{repo_id} is neither a folder nor a complete dataset on disk, and offline mode is on. Check "
            "the name, or unset HF_HUB_OFFLINE to download it from the Hub."
        )
    cause = "".join(str(error).strip().splitlines()[:1]).rstrip(".") or type(error).__name__
    if downloading:
        return RobolensError(
            f"The download of {repo_id} was interrupted ({cause}). Run again to continue it."
        )
    return HubUnreachableError(
        f"{repo_id} is not a folder, and the Hub cannot be reached to download it ({cause}). Check the name "
        "and the network."
    )
