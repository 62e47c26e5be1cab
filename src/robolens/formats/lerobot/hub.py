"""Datasets on the Hugging Face Hub: metadata and rows at once, and each video when it is wanted."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robolens.errors import RobolensError
from robolens.files import as_int
from robolens.formats.lerobot.hub_cache import FORMAT_VERSIONS, CachedRepo
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts, running

_DOWNLOADS_AT_ONCE = 8


class UnreachableError(RobolensError):
    """The Hub gave no answer, so what is on disk may stand in."""


def open_repo(repo: CachedRepo, revision: str | None, force: bool) -> LeRobotDataset:
    """The repo from the cache where it is whole there, else from the Hub. A named revision may have moved."""
    commit = repo.commit(revision)
    cached = None
    if commit and not force and repo.state(commit) != "started":
        with suppress(RobolensError):
            cached = _open(repo, commit)
        settled = repo.is_default(commit) if revision is None else revision == commit
        if cached and settled and (repo.state(commit) == "whole" or _is_whole(cached)):
            return cached
    try:
        return _open(repo, _download(repo, revision, force))
    except UnreachableError as error:
        if cached:
            return cached  # its findings name what it lacks
        if commit and repo.state(commit) == "started":
            raise RobolensError(
                f"The download of {repo.repo_id} was interrupted and is not whole. {error}"
            ) from error
        raise


def _open(repo: CachedRepo, commit: str) -> LeRobotDataset:
    fetcher = _Fetcher(repo, commit)
    return LeRobotDataset(repo.snapshot(commit), repo.repo_id, fetcher.if_there, fetcher.list_files)


def _is_whole(dataset: LeRobotDataset) -> bool:
    claimed = as_int(dataset.info.get("total_episodes")) or 1
    return len(dataset.episodes) >= claimed and not any(
        f.check.startswith("missing") for f in dataset.findings
    )


def _download(repo: CachedRepo, revision: str | None, force: bool) -> str:
    from huggingface_hub import HfApi

    api, named = HfApi(), revision is not None
    with _explained(repo.repo_id, revision):
        if revision is None:
            refs = api.list_repo_refs(repo.repo_id, repo_type="dataset")
            names = {ref.name for ref in (*refs.branches, *refs.tags)}
            revision = next((version for version in FORMAT_VERSIONS if version in names), "main")
        commit = api.dataset_info(repo.repo_id, revision=revision).sha or revision
        files = api.list_repo_files(repo.repo_id, repo_type="dataset", revision=commit)
    if "meta/info.json" not in files:
        raise RobolensError(
            f"{repo.repo_id} has no meta/info.json at {revision}: it is not a LeRobot dataset."
        )
    metadata = [file for file in files if file.startswith("meta/")]
    rows = [file for file in files if file.endswith(".parquet") and not file.startswith("meta/")]
    repo.start(commit)
    fetch = _Fetcher(repo, commit, force)
    with running(workers=_DOWNLOADS_AT_ONCE), _explained(repo.repo_id, revision, under_way=True):
        for kind, wanted in (("metadata", metadata), ("rows", rows)):
            list(map_parts(fetch, wanted, f"Downloading {kind}", local=True))
        if force:  # videos come afresh when they are next wanted, unless they are here already
            others = sorted(set(files) - {*metadata, *rows})
            videos = [file for file in others if (repo.snapshot(commit) / file).exists()]
            list(map_parts(fetch, videos, "Downloading videos", local=True))
    repo.finish(commit, revision)
    if not named:
        repo.set_default(revision)
    return commit


@dataclass(frozen=True)
class _Fetcher:
    repo: CachedRepo
    commit: str
    force: bool = False

    def __call__(self, file: str) -> None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import tqdm

        class Silent(tqdm):  # one bar for all files is shown instead
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"disable": True})

        hf_hub_download(
            self.repo.repo_id,
            file,
            repo_type="dataset",
            revision=self.commit,
            cache_dir=self.repo.cache,
            force_download=self.force,
            tqdm_class=Silent,
        )

    def list_files(self) -> list[str] | None:
        """Every file of the revision, or None if the Hub does not say."""
        from huggingface_hub import HfApi

        with suppress(RobolensError), _explained(self.repo.repo_id, self.commit):
            return HfApi().list_repo_files(self.repo.repo_id, repo_type="dataset", revision=self.commit)
        return None

    def if_there(self, file: str) -> None:
        """Fetch a video. One that the repo lacks, or that offline mode withholds, stays missing."""
        from huggingface_hub import constants, errors

        if not constants.HF_HUB_OFFLINE:
            with (
                _explained(self.repo.repo_id, self.commit, under_way=True),
                suppress(errors.RemoteEntryNotFoundError),
            ):
                self(file)


@contextmanager
def _explained(repo_id: str, revision: str | None, under_way: bool = False) -> Iterator[None]:
    try:
        yield
    except RobolensError:
        raise
    except Exception as error:  # the HTTP client's own errors differ between releases of the library
        raise _explanation(error, repo_id, revision, under_way) from error


def _explanation(error: BaseException, repo_id: str, revision: str | None, under_way: bool) -> RobolensError:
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
        return UnreachableError(
            f"The Hub's rate limit was reached while fetching {repo_id}. Wait a few minutes, or {log_in} "
            "for a higher limit. What has come is kept."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return UnreachableError(
            f"{repo_id} is neither a folder nor a whole dataset on disk, and offline mode is on. Check the "
            "name, or unset HF_HUB_OFFLINE to fetch it from the Hub."
        )
    cause = "".join(str(error).strip().splitlines()[:1]).rstrip(".") or type(error).__name__
    if under_way:
        return RobolensError(
            f"The download of {repo_id} was interrupted ({cause}). Run again to go on with it."
        )
    return UnreachableError(
        f"{repo_id} is not a folder, and the Hub cannot be reached to fetch it ({cause}). Check the name "
        "and the network."
    )
