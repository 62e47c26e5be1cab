"""The table of episodes by check."""

from collections.abc import Iterable, Mapping, Sequence

from robolens.findings import Finding
from robolens.formats.yam.take import Take
from robolens.verification.causes import KINDS
from robolens.verification.conversion import Conversion
from robolens.verification.mismatch import FRAMES
from robolens.verification.pictures import Seen
from robolens.verification.result import NOT_CHECKED, OK, SOURCE, EpisodeOutcome, check_names
from robolens.verification.rows import Compared

_ORDER_LABELS = {
    "episode_duplicated": "duplicate",
    "episode_extra": "no folder",
    "episodes_out_of_order": "out of order",
}


def outcomes(
    rows: Mapping[int, Compared],
    pictures: Mapping[int, Seen],
    takes: Sequence[Take],
    order: Iterable[Finding],
    conversion: Conversion,
    mistimed: Iterable[Finding],
) -> tuple[EpisodeOutcome, ...]:
    """An outcome for each episode, and one for each take that has none, where it belongs among them."""
    blank = dict.fromkeys(check_names(conversion), NOT_CHECKED)
    misplaced = {id: _ORDER_LABELS[f.check] for f in order if f.check in _ORDER_LABELS for id in f.episodes}
    wrong_times = {(id, case.feature or FRAMES) for case in mistimed for id in case.episodes}
    made = {each.take.id for each in rows.values() if each.take}
    placed = [
        ((take.id, 0), EpisodeOutcome(None, take.folder.name, blank | {SOURCE: "no episode"}))
        for take in takes
        if take.id not in made
    ]
    for id, compared in rows.items():
        seen = pictures.get(id) or Seen(id, {}, (), ())
        take = compared.take
        mismatches = sorted(
            (*compared.mismatches, *seen.mismatches), key=lambda each: list(KINDS).index(each.cause.check)
        )
        troubles = (*(take.findings if take else ()), *compared.findings, *seen.findings)
        damaged = any(each.severity == "error" for each in troubles)
        checked = [*compared.checked, *(key for key, count in seen.compared.items() if count)]
        cells = blank | dict.fromkeys(checked, OK) | {SOURCE: misplaced.get(id, "damaged" if damaged else OK)}
        cells |= {column: "wrong times" for column in cells if (id, column) in wrong_times}
        cells |= {each.column: each.cause.kind.label for each in reversed(mismatches)}
        placed.append(
            ((id, 1), EpisodeOutcome(id, take.folder.name if take else None, cells, tuple(mismatches)))
        )
    return tuple(outcome for _, outcome in sorted(placed, key=lambda each: each[0]))
