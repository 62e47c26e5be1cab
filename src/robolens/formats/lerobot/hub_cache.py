"""One repo's folder in the Hub cache, as `huggingface_hub` lays it out, and how much of it has come."""

import re
from dataclasses import dataclass
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files import read_text, write_atomic
from robolens.formats.lerobot.layout import inside

FORMAT_VERSIONS = ("v3.0", "v2.1", "v2.0")
_COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class CachedRepo:
    """A download is marked as started before its first file, and as whole after its last."""

    cache: Path
    repo_id: str

    @property
    def folder(self) -> Path:
        return self.cache / f"datasets--{self.repo_id.replace('/', '--')}"

    def snapshot(self, commit: str) -> Path:
        return self.folder / "snapshots" / commit

    def commit(self, revision: str | None) -> str | None:
        """The commit on disk for `revision`; without one, for the highest format version, else the newest."""
        if revision and _COMMIT.fullmatch(revision):
            return revision if self.snapshot(revision).is_dir() else None
        for name in (
            [revision] if revision else [FORMAT_VERSIONS[0], *self._default(), *FORMAT_VERSIONS[1:], "main"]
        ):
            if (ref := self._ref(name)).is_file():
                commit = read_text(ref).strip()
                if commit.isalnum() and self.snapshot(commit).is_dir():
                    return commit
        snapshots = [] if revision else list(self.folder.glob("snapshots/[!.]*"))
        return max(snapshots, key=lambda path: path.stat().st_mtime).name if snapshots else None

    def is_default(self, commit: str) -> bool:
        """Whether `commit` may be opened when no revision is named, without asking the Hub.

        One that robolens fetched only because it was named may not.
        """
        names = [FORMAT_VERSIONS[0], *self._default()]
        return self.state(commit) is None or any(self.commit(name) == commit for name in names)

    def set_default(self, revision: str) -> None:
        """Record the branch or tag that was chosen when none was named."""
        write_atomic(self._mark("default"), revision, backup=False)

    def state(self, commit: str) -> str | None:
        """Either "started" or "whole"; None for a snapshot that another program made."""
        return read_text(mark).strip() if (mark := self._mark(commit)).is_file() else None

    def start(self, commit: str) -> None:
        if self.state(commit) != "whole":  # files are replaced atomically, so fetching again loses none
            write_atomic(self._mark(commit), "started\n", backup=False)

    def finish(self, commit: str, revision: str) -> None:
        write_atomic(self._mark(commit), "whole\n", backup=False)
        if revision != commit:
            write_atomic(self._ref(revision), commit, backup=False)

    def _default(self) -> list[str]:
        return [read_text(mark).strip()] if (mark := self._mark("default")).is_file() else []

    def _mark(self, commit: str) -> Path:
        return self.folder / ".robolens" / commit

    def _ref(self, revision: str) -> Path:
        if not (name := inside(revision)):
            raise RobolensError(f"{revision!r} is not a revision. Give a branch, a tag or a commit.")
        return self.folder / "refs" / name
