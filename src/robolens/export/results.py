"""What `export_dataset`, `merge_datasets` and `split_dataset` return."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.display import command_line, html_table, join_names, pluralize, trim_text
from robolens.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Copy:
    """A dataset that has been written.

    Attributes:
        record_file: The path within it of the file that says where its episodes came from.
    """

    path: Path
    format: str
    frames: int
    findings: Findings
    record_file: str

    def _table(self) -> tuple[list[str], Sequence[Sequence[object]]]:
        """A header, and a row for each episode."""
        raise NotImplementedError

    def __str__(self) -> str:
        size = f"{pluralize(len(self._table()[1]), 'episode')}, {pluralize(self.frames, 'frame')}"
        return f"{self.path} ({self.format}, {size})"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def _repr_html_(self) -> str:
        table = html_table(repr(self)[1:-1], *self._table())
        return table + (self.findings._repr_html_() if self.findings else "")


@dataclass(frozen=True, repr=False)
class Exported(Copy):
    """A copy of one dataset.

    Attributes:
        episodes: The new id of each old one.
        trims: By old id, the first and last kept frame of each trimmed episode.
    """

    episodes: Mapping[int, int]
    trims: Mapping[int, tuple[int, int]]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, by its old id."""
        import pandas as pd

        rows = [(old, new, self.trims.get(old)) for old, new in self.episodes.items()]
        return pd.DataFrame(rows, columns=["episode", "new_episode", "trim"]).set_index("episode")

    def _table(self) -> tuple[list[str], Sequence[Sequence[object]]]:
        rows = [[old, new, trim_text(self.trims.get(old))] for old, new in self.episodes.items()]
        return ["episode", "new episode", "trim"], rows


@dataclass(frozen=True, repr=False)
class Merged(Copy):
    """A copy of several datasets.

    Attributes:
        episodes: For each source by its name, the new id of each old one.
    """

    episodes: Mapping[str, Mapping[int, int]]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, by its source and its old id."""
        import pandas as pd

        return pd.DataFrame(self._table()[1], columns=["dataset", "episode", "new_episode"]).set_index(
            ["dataset", "episode"]
        )

    def _table(self) -> tuple[list[str], Sequence[Sequence[object]]]:
        rows = [[name, old, new] for name, ids in self.episodes.items() for old, new in ids.items()]
        return ["dataset", "episode", "new episode"], rows


@dataclass(frozen=True, repr=False)
class Split:
    """The parts that have been written into the folder `path`, by name. `findings` are those of all."""

    path: Path
    parts: Mapping[str, Exported | Merged]
    findings: Findings

    @property
    def episodes(self) -> dict[str, Mapping[Any, Any]]:
        """The `episodes` of each part."""
        return {name: part.episodes for name, part in self.parts.items()}

    @property
    def advice(self) -> list[str]:
        """Sentences on how to train on one part with that part's statistics. Commands stand in backticks."""
        name = "train" if "train" in self.parts else max(self.parts, key=lambda each: self.parts[each].frames)
        part, others = self.parts[name], join_names([each for each in self.parts if each != name])
        return [
            f"Each part's meta/stats.json is of its own rows, so train on the part {name} alone.",
            *self._commands(name, part),
            f"Validate on {others} with the statistics of {name}, which a checkpoint keeps. "
            "Its own would scale the same pose differently.",
        ]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, by its part and its old id."""
        import pandas as pd

        return pd.concat({name: part.to_frame() for name, part in self.parts.items()}, names=["part"])

    def _commands(self, name: str, part: Copy) -> Iterator[str]:
        path = str(part.path)
        if part.format == "v3.0":
            words = ["lerobot-train", f"--dataset.repo_id=local/{name}", f"--dataset.root={path}"]
            yield f"For LeRobot, run `{command_line(words)}` with your policy."
        else:
            words = ["robolens", "norm", "gr00t", path]
            yield f"For GR00T, run `{command_line(words)}` and give it that folder."
            words = ["robolens", "norm", "openpi", path, "--horizon", "50", "--output-dir", "assets"]
            yield f"For openpi, run `{command_line(words)}` with your own horizon."

    def __str__(self) -> str:
        return join_names(list(map(str, self.parts.values())), None)

    def __repr__(self) -> str:
        return f"<Split {self}>"

    def _repr_html_(self) -> str:
        rows = (
            [name, str(each.path), len(each._table()[1]), each.frames] for name, each in self.parts.items()
        )
        html = html_table("Split", ["part", "path", "episodes", "frames"], rows)
        return (
            html
            + html_table("", ["How to train"], ([each] for each in self.advice))
            + self.findings._repr_html_()
        )
