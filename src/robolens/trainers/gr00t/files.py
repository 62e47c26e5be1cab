"""Both of GR00T's files for a tag: writing them, checking them, and whether GR00T would reuse them."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.modality import ModalityFile, has_modality_file
from robolens.embodiments.gr00t.binding import from_config
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.gr00t.tags import find_tag
from robolens.embodiments.loading import EmbodimentSource
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.trainers import inputs
from robolens.trainers.gr00t import fingerprints
from robolens.trainers.gr00t.features import FIELDS, features_sheet, float_prints
from robolens.trainers.gr00t.relative import recognised_sheet, relative_sheet
from robolens.trainers.inputs import PathLike
from robolens.trainers.place import Place
from robolens.trainers.plan import Plan, Sheet
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scaling import GR00T
from robolens.trainers.scope import Scope
from robolens.trainers.subtraction import group_faults
from robolens.verdicts.selection import ReviewSource


def norm_gr00t(
    dataset: DatasetSource,
    tag: str | None = None,
    *,
    config: PathLike | None = None,
    embodiment: EmbodimentSource = None,
    max_episodes: int | None = None,
    output_dir: PathLike | None = None,
    check: bool = False,
    kept: bool = False,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
    replace: bool = False,
) -> Norms:
    """Write `meta/stats.json` and `meta/relative_stats.json`, computed afresh, as GR00T would reuse them.

    Args:
        tag: The embodiment tag's name or value. With no tag, config or embodiment, `stats.json` and
            the relative entries that are stored already.
        config: A Python file that registers the tag's modality config. It is run.
        embodiment: In place of those two, a saved or loaded embodiment.
        max_episodes: Take the relative statistics from the first so many episodes.
        output_dir: Write here instead of in the dataset.
        check: Write nothing, and compare the stored files with the frames.
        kept: Leave out the episodes marked drop, for a trainer that is told to skip them. Trims do not count.
        everything: Take every row, as is the default, and read no verdict. A check then ignores which rows
            the stored files were made from.
        review: The verdicts to go by, if not the dataset's own.
        allow_partial: Leave out unreadable files, NaN and infinity rather than refuse.
        accept: The checks to go on in spite of, such as "frame_numbers" for doubled rows.
        replace: Write over statistics of other settings or of another dataset rather than refuse.
    """
    scope = Scope(check, everything, review, allow_partial, kept, accept)
    return carry_out(
        plan(open_dataset(dataset), scope, tag, config, embodiment, max_episodes, output_dir), check, replace
    )


def gr00t_stats_valid(
    dataset: DatasetSource,
    features: Iterable[str] | None = None,
    *,
    tag: str | None = None,
    config: PathLike | None = None,
) -> bool:
    """Whether GR00T would reuse what is stored for `features`, by default every float one.

    With a tag or a config, that goes for the relative statistics too. Like GR00T, this reads no rows:
    whether the numbers are true is for `norm_gr00t(check=True)` to say.
    """
    opened = open_dataset(dataset)
    opened.require_unchanged([])
    prints = float_prints(opened)
    keys = list(prints) if features is None else [features] if isinstance(features, str) else features
    files = {"stats.json": {key: prints.get(key) for key in keys}}
    if (tag or config) and (loaded := load_config(tag, config)).relative_keys:
        files["relative_stats.json"] = {
            key: fingerprints.of_action(loaded, key) for key in loaded.relative_keys
        }
    return all(_reusable(inputs.meta_place(opened, name, None), wanted) for name, wanted in files.items())


def plan(
    dataset: Dataset,
    scope: Scope,
    tag: str | None = None,
    config: PathLike | None = None,
    embodiment: EmbodimentSource = None,
    max_episodes: int | None = None,
    output_dir: PathLike | None = None,
) -> Plan:
    dataset.require_unchanged()
    inputs.warn_unless_v2(inputs.as_lerobot(dataset, GR00T), GR00T, scope)
    bound = _bound(dataset, tag, config, embodiment, scope)
    sheets = [features_sheet(dataset, bound, inputs.meta_place(dataset, "stats.json", output_dir), scope)]
    place = inputs.meta_place(dataset, "relative_stats.json", output_dir)
    if bound and bound.config and bound.config.has_action_configs:
        sheet = relative_sheet(dataset, [bound], place, scope, max_episodes)
        scope.require_accepted(group_faults(dataset, bound))
        sheet = dataclasses.replace(sheet, is_from_config=embodiment is None or _is_config(embodiment))
        sheets += [sheet] if sheet.entries or not scope.check else []
    elif max_episodes is not None:
        raise RobolensError("--max-episodes limits the relative statistics. Give a tag that has some.")
    elif not (tag or config or embodiment):
        # GR00T would reuse the stored entries, so they must not stay behind stats.json.
        stored = list(recognised_sheet(dataset, place, scope))
        sheets += stored if scope.check else map(_without_inputs, stored)
        if not stored:
            (scope.warn if place.path.exists() else scope.note)(
                "no_tag",
                f"With no tag, relative_stats.json is not {'checked' if scope.check else 'written'}.",
                "For relative actions, give --embodiment-tag, --modality-config-path or --embodiment.",
            )
    return scope.plan(GR00T, *sheets)


def _without_inputs(sheet: Sheet) -> Sheet:
    """`sheet` for renewing a file only: with no config, nothing says that the network gets its entries."""
    return dataclasses.replace(sheet, entries=tuple(dataclasses.replace(e, inputs={}) for e in sheet.entries))


def _bound(
    dataset: Dataset, tag: str | None, config: PathLike | None, source: EmbodimentSource, scope: Scope
) -> Embodiment | None:
    """The groups that GR00T will train on, with their config; None where nothing names them."""
    if source is not None:
        if config is not None or (tag is not None and find_tag(tag) != "new_embodiment"):
            raise RobolensError(
                "--embodiment takes the place of a tag and its config file. Give one or the other."
            )
        if isinstance(source, str) and find_tag(source):
            tag = source
        elif not isinstance(source, Embodiment) and _is_config(source):
            config = source
        else:
            exported = _exported(dataset, source, scope)
            if tag is not None and exported.config and exported.config.tag != find_tag(tag):
                raise RobolensError(
                    f"That embodiment has the tag {exported.config.tag}. Leave out --embodiment-tag."
                )
            return exported
    if tag is None and config is None:
        return None
    loaded = load_config(tag, config)
    if loaded.relative_keys or has_modality_file(dataset):
        return from_config(dataset, loaded)
    _ask_for_modality(scope, "There is no meta/modality.json, which GR00T needs")
    return None


def _is_config(source: PathLike | Embodiment) -> bool:
    """Whether it names one of GR00T's own configs, as a tag or a Python file."""
    if isinstance(source, Embodiment):
        return False
    return os.fspath(source).lower().endswith(".py") or (isinstance(source, str) and bool(find_tag(source)))


def _exported(dataset: Dataset, source: EmbodimentSource, scope: Scope) -> Embodiment:
    from robolens.embodiments.gr00t.export import for_gr00t
    from robolens.embodiments.loading import load_embodiment

    embodiment = for_gr00t(load_embodiment(dataset, source))
    try:
        file = ModalityFile.read(dataset)
        sides = {"state": embodiment.states, "action": embodiment.actions}
        agrees = all((g.feature, g.dims) == file.locate(side, g.name) for side in sides for g in sides[side])
    except RobolensError:
        agrees = False
    if not agrees:
        scope.require_accepted(_other_slices(dataset, embodiment))
        _ask_for_modality(
            scope, "GR00T slices by meta/modality.json, and that doesn't hold this embodiment's groups"
        )
    return embodiment


def _other_slices(dataset: Dataset, embodiment: Embodiment) -> list[Finding]:
    """Relative groups that `modality.json` slices otherwise. No fingerprint would show that to GR00T."""
    faults = []
    for action in (group for group in embodiment.actions if group.relative):
        with suppress(RobolensError):  # GR00T stops at a missing file or group by itself
            file, state = ModalityFile.read(dataset), embodiment.state(action.state)
            sides = (("action", action), ("state", state))
            if any((group.feature, group.dims) != file.locate(side, group.name) for side, group in sides):
                message = f"GR00T slices by meta/modality.json, which has other dimensions for {action.name}."
                remedy = "First export modality.json from the explorer's Embodiment view."
                faults.append(Finding("modality_differs", "error", message, remedy=remedy))
    return faults


def _ask_for_modality(scope: Scope, lack: str) -> None:
    remedy = "Export modality.json and the config from the explorer's Embodiment view before training."
    scope.warn("trainer_use", f"{lack}.", remedy)


def _reusable(place: Place, wanted: Mapping[str, Any]) -> bool:
    stored = place.entries() if place.is_plain() else {}
    prints = fingerprints.stored_prints(stored)
    return bool(stored) and all(
        isinstance(stored.get(key), dict)
        and stored[key].keys() >= set(FIELDS)
        and fingerprint is not None
        and prints.get(key) == fingerprint
        for key, fingerprint in wanted.items()
    )
