"""For `check`: whatever statistics a dataset stores against the true ones, and the hazards, in one pass."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.gr00t.export import for_gr00t
from robolens.embodiments.loading import load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.stats.fields import is_computable
from robolens.trainers import episode_stats, inputs
from robolens.trainers.compare import compare_briefly, unplain, unreadable
from robolens.trainers.compute import compute
from robolens.trainers.gr00t import fingerprints
from robolens.trainers.gr00t.features import as_used, float_prints
from robolens.trainers.gr00t.relative import recognised_sheet, relative_sheet
from robolens.trainers.hazards import hazards
from robolens.trainers.lerobot import fingerprints_fault, relative_entry
from robolens.trainers.place import FINGERPRINTS, Place, numbers
from robolens.trainers.plan import Entry, Sheet, Source
from robolens.trainers.scaling import GR00T, LEROBOT, TRAINERS
from robolens.trainers.scope import SETTINGS, Scope

_BASIC = ("mean", "std", "min", "max")
_REMEDY = "Run `robolens norm` for your trainer; with --check it lists every difference."


def stored_findings(
    dataset: Dataset, embodiment: Embodiment | None = None, trainer: str | None = None
) -> Findings:
    """Also what the pass itself met with: unreadable rows, NaN and infinity.

    Stored files are compared under the settings recorded for them. What is off in every file that
    LeRobot writes is a warning; other statistics being off is an error. Hazards are told with the
    arithmetic of `trainer`; without one, of the trainer whose files are stored.
    """
    scope, roles = Scope(check=True), inputs.roles(dataset)
    if embodiment is not None:
        roles = {g.feature: False for g in embodiment.states} | {g.feature: True for g in embodiment.actions}
    stored = list(_stored_sheets(dataset, embodiment, roles, scope)) if dataset.format.startswith("v") else []
    entries = tuple(inputs.feature_entry(dataset, key, _BASIC, is_action) for key, is_action in roles.items())
    is_gr00ts = any(FINGERPRINTS in content for _, content in stored)
    arithmetic = TRAINERS[trainer] if trainer else GR00T if is_gr00ts else LEROBOT
    if arithmetic is GR00T and embodiment is not None and not embodiment.inferred:
        entries = tuple(as_used(entry, embodiment) for entry in entries)
    as_it_is = Sheet(Place(dataset.root), (Source(dataset, dataset.select()),), entries)
    computed = compute(scope.plan(arithmetic, as_it_is, *(sheet for sheet, _ in stored)))
    found = [*computed.flaws, *scope.findings]
    for sheet, content in stored:
        remedy = episode_stats.REMEDY if sheet.place.path.name == episode_stats.NAME else _REMEDY
        compared = list(compare_briefly(computed.of(sheet), content, roles, remedy))
        if trainer == LEROBOT.name and sheet.place.path.name == "stats.json" and FINGERPRINTS in content:
            found.append(fingerprints_fault(sheet.place))
        # Against partial figures, a difference proves nothing about the file.
        found += compared if computed.flaws.ok else [f for f in compared if f.check == "stats_missing"]
    return Findings([*found, *(hazard.finding for hazard in hazards(computed))])


def _stored_sheets(
    dataset: Dataset, embodiment: Embodiment | None, roles: Mapping[str, bool], scope: Scope
) -> Iterator[tuple[Sheet, dict[str, Any]]]:
    """Each file that can be read, with its entries."""
    place = inputs.meta_place(dataset, "stats.json", None)
    try:
        sources, settings = scope.sources(LEROBOT, place, [dataset]), scope.settings(place)
    except RobolensError as error:
        scope.warn(SETTINGS, f"{error} The stored statistics were not compared.")
        return
    if dataset.format != "v2.1" or place.path.exists():
        try:
            content = place.read()
            entries = _entries(dataset, content, roles)
            if "horizon" in settings:
                windows = relative_entry(dataset, settings["horizon"], settings.get("exclude", ()))
                entries[windows.name] = replace(windows, inputs={})
            yield (sheet := Sheet(place, sources, tuple(entries.values()))), content
            scope.findings += unplain(sheet, _REMEDY)
            scope.findings += _without_quantiles(place, content, roles)
        except RobolensError as error:
            scope.findings.append(unreadable(Sheet(place, (), ()), error, "warning", _REMEDY))
    if dataset.format == "v2.1":
        sheet = Sheet(
            inputs.meta_place(dataset, episode_stats.NAME, None), (Source(dataset, dataset.select()),), ()
        )
        try:
            content = episode_stats.pooled_episode_stats(sheet.place.path, dataset)
            yield replace(sheet, entries=tuple(_entries(dataset, content, roles).values())), content
        except RobolensError as error:
            scope.findings.append(unreadable(sheet, error, "warning", episode_stats.REMEDY))
    if (place := inputs.meta_place(dataset, "relative_stats.json", None)).path.exists():
        yield from _relative_sheets(dataset, embodiment, place, scope)


def _relative_sheets(
    dataset: Dataset, embodiment: Embodiment | None, place: Place, scope: Scope
) -> Iterator[tuple[Sheet, dict[str, Any]]]:
    try:
        content = place.read()
    except RobolensError as error:
        scope.findings.append(unreadable(Sheet(place, (), ()), error, "warning", _REMEDY))
        return
    sheets = list(recognised_sheet(dataset, place, scope))
    if embodiment is None or embodiment.config is None:
        embodiment = _made_with(dataset, embodiment or place.path.with_name(EMBODIMENT_FILE), content)
    if embodiment is not None:
        with suppress(RobolensError):
            sheets = [relative_sheet(dataset, [embodiment], place, scope)]
    compared = {entry.name for sheet in sheets for entry in sheet.entries}
    if others := [key for key in fingerprints.stored_prints(content) if key not in compared]:
        message = f"{', '.join(others)} in {place.path.name} cannot be compared without the config."
        scope.note(SETTINGS, message, "Name it with --embodiment.")
    yield from ((sheet, content) for sheet in sheets)


def _made_with(dataset: Dataset, source: Embodiment | Path, content: Mapping[str, Any]) -> Embodiment | None:
    """That embodiment as GR00T would have it, if the stored fingerprints are its own."""
    with suppress(RobolensError):
        if (config := (found := for_gr00t(load_embodiment(dataset, source))).config) and config.relative_keys:
            stored = fingerprints.stored_prints(content)
            if all(stored.get(key) == fingerprints.of_action(config, key) for key in config.relative_keys):
                return found
    return None


def _entries(dataset: Dataset, content: Mapping[str, Any], roles: Mapping[str, bool]) -> dict[str, Entry]:
    """The state and the action, which must be there, and whatever else is."""
    prints, theirs = float_prints(dataset), fingerprints.stored_prints(content)
    entries = {}
    for key in dataset.numeric_keys:
        given = content[key] if isinstance(content.get(key), dict) else {}
        # LeRobot's own tools leave the bookkeeping's statistics behind, and no trainer reads them.
        if key in roles or (given and key not in BOOKKEEPING):
            fields = dict.fromkeys([*filter(is_computable, given), *(_BASIC if key in roles else ())])
            entry = inputs.feature_entry(dataset, key, list(fields), None)
            # GR00T's entries, and those of v2's LeRobot, may have the whole shape of the feature.
            means = numbers(given.get("mean"))
            is_whole = means is not None and means.shape == entry.feature.shape
            if key not in theirs and not (is_whole and dataset.format.startswith("v2")):
                entry = inputs.as_lerobot_stores(entry)
            entries[key] = replace(entry, fingerprint=prints.get(key) if key in theirs else None)
    return entries


def _without_quantiles(
    place: Place, content: Mapping[str, Any], roles: Mapping[str, bool]
) -> Iterator[Finding]:
    if keys := [key for key in roles if isinstance(content.get(key), dict) and "q99" not in content[key]]:
        message = f"{place.path.name} has no quantiles of {' and '.join(keys)}, which many policies scale by."
        yield Finding("stats_missing", "note", message, path=str(place.path), remedy=_REMEDY)
