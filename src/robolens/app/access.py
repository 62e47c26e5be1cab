"""What a visitor may read and write."""

import os
from dataclasses import dataclass
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files import is_inside, typed_path


@dataclass(frozen=True)
class Access:
    """A visitor's permissions. Every path that comes from a page goes through `readable` or `writable`.

    Attributes:
        folders: The folders, or single files, that may be opened. None allows every path, as in a
            notebook, whose user can open any file anyway.
        read_only: Whether every write is turned off.
    """

    folders: tuple[Path, ...] | None = None
    read_only: bool = False

    def readable(self, typed: str | Path) -> Path:
        """The real path of `typed`. It raises if that is outside the allowed folders."""
        text = str(typed).strip().strip("\"'")  # file managers copy paths with quotes
        if not text:
            raise RobolensError("No path is given. Type one.")
        try:
            # A network path is refused without resolving it: Windows would connect to the host that it names.
            remote = text.replace("\\", "/").startswith("//") and not self._is_inside_unresolved(Path(text))
            path = Path(text if remote else os.path.realpath(typed_path(text)))
        except (OSError, ValueError):
            raise RobolensError(f"{text!r} is not a path. Check how it is written.") from None
        if self.folders is not None and (remote or not any(is_inside(path, each) for each in self.folders)):
            raise RobolensError(
                f"{text} is outside the folders that this page may open: {', '.join(map(str, self.folders))}."
                " Name it when you start the explorer."
            )
        return path

    def writable(self, typed: str | Path) -> Path:
        """As `readable`, for a file or folder that is about to be written."""
        self.require_writing()
        return self.readable(typed)

    def require_writing(self) -> None:
        """Raise if writes are turned off."""
        if self.read_only:
            raise RobolensError("This explorer is read-only. Start it without --read-only to save anything.")

    def _is_inside_unresolved(self, path: Path) -> bool:
        return self.folders is None or any(path.is_relative_to(each) for each in self.folders)
