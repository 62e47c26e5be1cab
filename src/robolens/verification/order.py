"""Whether every take became one episode, in order."""

from collections.abc import Collection, Mapping, Sequence

from robolens.display import counted, episodes_named
from robolens.findings import Finding
from robolens.formats.yam.take import Take
from robolens.verification.pairing import expected_order

_MOST_NAMED = 4


def order_findings(
    pairs: Mapping[int, Take | None], takes: Sequence[Take], unreadable: Collection[int]
) -> list[Finding]:
    """One finding for each way in which `pairs` (episode: take) isn't take k for episode k.

    `unreadable` are episodes that the dataset has but that could not be read.
    """
    made: dict[int, list[int]] = {}
    for episode, take in pairs.items():
        if take:
            made.setdefault(take.id, []).append(episode)
    # Of the copies of a take, the one that stands where it should is the original.
    firsts = dict(sorted((min(ids, key=lambda id: abs(id - take)), take) for take, ids in made.items()))
    order = expected_order(firsts, takes)
    totals = (
        f"The recording has {counted(len(takes), 'episode')}, the dataset {len(pairs) + len(unreadable):,}."
    )
    findings = []

    if copies := [episode for episode, take in pairs.items() if take and episode not in firsts]:
        original = {take: episode for episode, take in firsts.items()}
        repeats = [
            f"episode {id} repeats episode {original[take.id]}" for id in copies if (take := pairs[id])
        ]
        message = f"{totals} Likely cause: an episode was converted twice; {_listed(repeats)}."
        findings.append(_error("episode_duplicated", message, copies, "Convert each folder once."))

    lost = [place for place, take in enumerate(order) if take not in made]
    skipped = [place for place in lost if place not in unreadable] if len(lost) > len(unreadable) else []
    if skipped:
        folders = [takes[order[place]].folder for place in skipped]
        names = _listed([folder.name for folder in folders])
        message = f"{totals} Likely cause: an episode was skipped; none holds folder {names}."
        if (later := pairs.get(skipped[0])) and skipped[0] in firsts:
            message += f" Episode {skipped[0]} holds {later.folder.name} instead."
        remedy = "Convert again with every folder, or move those that are left out on purpose elsewhere."
        findings.append(_error("episode_skipped", message, skipped[:1], remedy, str(folders[0])))

    if extra := [episode for episode, take in pairs.items() if take is None]:
        message = f"{totals} No folder of the recording holds {episodes_named(extra)}."
        remedy = "See that this is the whole recording, and that no earlier conversion was appended to."
        findings.append(_error("episode_extra", message, extra, remedy))

    # Once episodes are lost or added, only the order among the others can still be judged.
    due = (
        dict(zip(firsts, (t for t in order if t in made), strict=True))
        if findings or lost
        else dict(enumerate(order))
    )
    if displaced := [episode for episode, take in firsts.items() if due.get(episode) != take]:
        held = [f"episode {id} holds folder {takes[firsts[id]].folder.name}" for id in displaced]
        message = (
            f"{episodes_named(displaced).capitalize()} came from other folders than they should. "
            f"Likely cause: the episodes are out of order; {_listed(held)}."
        )
        remedy = "Sort the folders before converting, and number the episodes from 0."
        findings.append(_error("episodes_out_of_order", message, displaced, remedy))
    elif order != sorted(order):
        message = "The episodes follow the folders in numeric order (9 before 10), not in text order."
        findings.append(Finding("numeric_folder_order", "note", message))
    return findings


def _error(
    check: str, message: str, episodes: Sequence[int], remedy: str, path: str | None = None
) -> Finding:
    return Finding(check, "error", message, episodes=tuple(episodes), path=path, remedy=remedy)


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more
