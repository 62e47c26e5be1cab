"""`Verification`, the result of `verify`, and its table of episodes by check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.source import Source, SourceEpisode
from robolens.display import html_table, pluralize
from robolens.findings import Finding, Findings
from robolens.verification.causes import FRAMES, TASK, Mismatch
from robolens.verification.conversion import Conversion, short_name
from robolens.verification.pictures import PictureComparison
from robolens.verification.rows import RowComparison

if TYPE_CHECKING:
    import pandas as pd

SOURCE = "source"
OK, NOT_CHECKED = "ok", "not checked"
_ORDER_LABELS = {
    "episode_duplicated": "duplicate",
    "episode_extra": "no source",
    "episodes_out_of_order": "out of order",
}


@dataclass(frozen=True)
class EpisodeOutcome:
    """One converted episode and its source episode. Either is None where only the other exists.

    Attributes:
        outcomes: For each check, `ok`, `not checked`, or a few words for what is wrong.
    """

    episode: int | None
    source: SourceEpisode | None = field(repr=False, compare=False)
    outcomes: Mapping[str, str]
    mismatches: tuple[Mismatch, ...] = field(default=(), repr=False)

    @property
    def folder(self) -> str | None:
        """The name of the source episode: its folder in a raw recording, and otherwise its id."""
        return self.source.name if self.source else None

    @property
    def ok(self) -> bool:
        """Whether its numbers were compared, and no check has anything to report."""
        return self.outcomes[FRAMES] == OK and set(self.outcomes.values()) <= {OK, NOT_CHECKED}

    @property
    def first_bad_frame(self) -> int | None:
        return min((each.frames[0] for each in self.mismatches if each.frames), default=None)

    def to_dict(self) -> dict[str, Any]:
        """The fields, ready for JSON."""
        mismatches = [
            {
                "check": each.cause.check,
                "feature": each.column,
                "frames": each.frames,
                "bad_frames": each.bad or None,
                "largest_difference": each.largest,
            }
            for each in self.mismatches
        ]
        names = {"episode": self.episode, "folder": self.folder}
        return names | {"ok": self.ok, "checks": dict(self.outcomes), "mismatches": mismatches}


@dataclass(frozen=True, repr=False)
class Verification:
    """How a converted dataset compares with its source.

    Attributes:
        raw, dataset: The source and the converted dataset, as they were opened.
        findings: What is wrong. Causes come before the differences that follow from them.
        episodes: Each episode's outcome by check.
        frames, pictures: How many were compared.
    """

    raw: Dataset
    dataset: Dataset
    findings: Findings
    episodes: tuple[EpisodeOutcome, ...]
    frames: int
    pictures: int
    conversion: Conversion

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return self.findings.ok

    @property
    def checks(self) -> list[str]:
        """The keys of each episode's `outcomes`."""
        return _check_names(self.conversion)

    @property
    def headings(self) -> list[str]:
        """`checks`, shortened for a table."""
        return list(map(short_name, self.checks))

    @property
    def summary(self) -> str:
        """The result in one sentence."""
        converted = [each for each in self.episodes if each.episode is not None]
        episodes, source = (
            pluralize(len(converted), "episode"),
            "recording" if self.raw.is_recording else "source",
        )
        pictures = pluralize(self.pictures, "picture") if self.pictures else "no pictures"
        compared = f"{pluralize(self.frames, 'frame')} and {pictures} compared"
        if self.ok:
            return f"{self.dataset.name} matches its {source}: {episodes}, {compared}."
        passed = sum(each.ok for each in converted)
        return f"{self.dataset.name} does not match its {source}: {passed:,} of {episodes} pass, {compared}."

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, and one column for each check."""
        import pandas as pd

        frame = pd.DataFrame(self._rows(), columns=self._header())
        return frame.astype({"episode": "Int64", "first_bad_frame": "Int64"})

    def __repr__(self) -> str:
        return f"<Verification: {self.summary[:-1]}>"

    def _repr_html_(self) -> str:
        table = html_table(self.summary, self._header(), self._rows())
        return (self.findings._repr_html_() if self.findings else "") + table

    def _header(self) -> list[str]:
        return ["episode", "folder", *self.checks, "first_bad_frame"]

    def _rows(self) -> list[list[object]]:
        return [[e.episode, e.folder, *e.outcomes.values(), e.first_bad_frame] for e in self.episodes]


def tabulate_outcomes(
    source: Source,
    conversion: Conversion,
    rows: Mapping[int, RowComparison],
    pictures: Mapping[int, PictureComparison],
    order_findings: Iterable[Finding],
    timing_findings: Iterable[Finding],
) -> tuple[EpisodeOutcome, ...]:
    """An outcome for each episode. Among them, in its place, is one for each skipped source episode."""
    unchecked = dict.fromkeys(_check_names(conversion), NOT_CHECKED)
    misplaced = {
        id: _ORDER_LABELS[f.check] for f in order_findings if f.check in _ORDER_LABELS for id in f.episodes
    }
    wrong_times = {
        (id, f.feature if f.feature in unchecked else FRAMES) for f in timing_findings for id in f.episodes
    }
    used = {each.position for each in rows.values()}
    outcomes = {
        (position, 0): EpisodeOutcome(None, episode, unchecked | {SOURCE: "no episode"})
        for position, episode in enumerate(source.episodes)
        if position not in used
    }
    for id, in_rows in rows.items():
        in_pictures = pictures.get(id, PictureComparison())
        episode = None if in_rows.position is None else source.episodes[in_rows.position]
        mismatches = sorted((*in_rows.mismatches, *in_pictures.mismatches), key=lambda each: each.cause.rank)
        is_intact = Findings(
            [*(episode.findings if episode else ()), *in_rows.findings, *in_pictures.findings]
        ).ok
        checked = [*in_rows.checked, *(key for key, count in in_pictures.counts.items() if count)]
        cells = unchecked | dict.fromkeys(checked, OK)
        cells[SOURCE] = misplaced.get(id, OK if is_intact else "damaged")
        cells |= {column: "wrong times" for column in cells if (id, column) in wrong_times}
        cells |= {each.column: each.cause.label for each in reversed(mismatches)}
        outcomes[id, 1] = EpisodeOutcome(id, episode, cells, tuple(mismatches))
    return tuple(outcomes[place] for place in sorted(outcomes))


def _check_names(conversion: Conversion) -> list[str]:
    """`source` says whether the episode is in its right place, and its source's files can be read."""
    return [SOURCE, FRAMES, *conversion.keys, TASK, *dict.fromkeys(conversion.cameras.values())]
