"""Dimensions that cannot be normalised well, each with what the trainer will make of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.display import counted, episodes_named, names_listed, number
from robolens.findings import Finding, Severity
from robolens.trainers.compare import told_apart
from robolens.trainers.compute import Computed, Measured
from robolens.trainers.outliers import Outlier, Suspect, outliers
from robolens.trainers.scaling import Scheme, is_clipped, is_zeroed, scale
from robolens.trainers.trainer import Trainer
from robolens.trainers.traits import Traits, schemes_of, traits_of

_MOST_APART = 2  # more dimensions than this with one trait make one finding


@dataclass(frozen=True)
class Hazard:
    """A finding about some `dims` of an entry, and the frames that cause it, worst first."""

    finding: Finding
    measured: Measured
    dims: tuple[int, ...]
    outliers: tuple[Outlier, ...] = ()


def hazards(computed: Computed) -> list[Hazard]:
    """Those of every dimension that reaches the network."""
    trainer = computed.plan.trainer
    traits = {each: traits_of(trainer, each) for each in computed.measured if each.entry.inputs}
    found = outliers(
        [(each, dim) for each, kinds in traits.items() for dim in (*kinds.equal, *kinds.stretched)]
    )
    return [hazard for each, kinds in traits.items() for hazard in _told(trainer, each, kinds, found)]


def _told(
    trainer: Trainer, measured: Measured, traits: Traits, found: Mapping[Suspect, list[Outlier]]
) -> Iterator[Hazard]:
    if traits.zero:
        yield _constant(trainer, measured, traits.zero, "note")
    for dims in _batched(traits.constant):
        yield _constant(trainer, measured, dims, "warning")
    for dims in _batched(traits.still):
        yield _still(trainer, measured, dims, float(traits.spans[dims].max()), traits.typical)
    for dims in _batched(traits.equal):
        yield replace(_equal(trainer, measured, dims), outliers=tuple(found[measured, dims[0]]))
    # One jolt often stretches several joints, and is told once.
    by_cause: dict[object, list[tuple[int, list[Outlier]]]] = {}
    for dim in traits.stretched:
        own = found[measured, dim]
        by_cause.setdefault(own[0].key if own else None, []).append((dim, own))
    for together in by_cause.values():
        yield _stretched(trainer, measured, together, int(traits.cores[:, together[0][0]].argmin()))


def _constant(trainer: Trainer, measured: Measured, dims: list[int], severity: Severity) -> Hazard:
    value = float(measured.entry.by_step(measured.figures["min"])[0, dims[0]])
    state = f"always {number(value)}" if len(dims) == 1 or severity == "note" else "constant"
    divisor = trainer.added or trainer.for_zero
    if divisor is None:
        outcome = _constant_without_divisor(trainer, measured, dims)
    elif trainer.clips:
        outcome = f"{trainer.label} divides by a range of 0, which gives -1 or, in some versions, NaN."
    else:
        outcome = (
            f"{trainer.label} gives the network 0 or -1 there, dividing by {divisor:g}: "
            f"a later change of 0.01 becomes {number(0.01 / divisor)} or more."
        )
    padding = ", like padding" if severity == "note" else ""
    message = f"{_subject(measured, dims)} {state}{padding}. {outcome}"
    remedy = None if padding else "Leave it out of what the policy uses, or record it moving."
    return _hazard("constant_dimension", severity, message, remedy, measured, dims)


def _constant_without_divisor(trainer: Trainer, measured: Measured, dims: list[int]) -> str:
    by_std = [measured.entry.inputs[dim] == "mean-std" for dim in dims]
    passed = f"passes it through unscaled{', clipped to [-1, 1]' * measured.entry.is_action}"
    if all(by_std):
        return f"By mean-std, {trainer.label} {passed}."
    others = f" By mean-std it {passed}." if any(by_std) else ""
    return f"{trainer.label} gives the network 0 there, whatever the robot does later.{others}"


def _still(trainer: Trainer, measured: Measured, dims: list[int], span: float, typical: float) -> Hazard:
    beside = f", where a typical dimension moves by {number(typical, 3)}" if typical > 10 * span else ""
    largest = max(_largest(trainer, scheme, measured, dims) for scheme in schemes_of(trainer, measured, dims))
    outcome = (
        f"Normalising magnifies what may be mere noise to full scale, with values up to {number(largest, 3)}."
    )
    low, high = (measured.entry.by_step(measured.figures[name])[:, dims] for name in ("min", "max"))
    if is_zeroed(trainer, low, high).all() and schemes_of(trainer, measured, dims) != ["mean-std"]:
        outcome = f"{trainer.label} takes that for no range, and gives the network 0 there."
    message = (
        f"{_subject(measured, dims)} nearly constant: a range of {'at most ' * (len(dims) > 1)}"
        f"{number(span, 3)}{beside}. {outcome}"
    )
    remedy = "Leave it out of what the policy uses, unless so small a movement matters."
    return _hazard("nearly_constant", "warning", message, remedy, measured, dims)


def _equal(trainer: Trainer, measured: Measured, dims: list[int]) -> Hazard:
    q01, q99 = (measured.entry.by_step(measured.figures[name])[0, dims] for name in ("q01", "q99"))
    value = f" ({number(float(q01[0]))})" if len(dims) == 1 else ""
    if is_zeroed(trainer, q01, q99).all():
        outcome = "makes it 0 in every frame, so the network never sees it move"
    elif trainer.clips:
        outcome = "has no range to divide by, and all of its movement is clipped"
    else:
        outcome = (
            f"turns its movement into values up to {number(_largest(trainer, 'q01-q99', measured, dims), 3)}"
        )
    equals = "equals" if (q01 == q99).all() else "all but equals"
    trait = f"{_subject(measured, dims)} used so rarely that q01 {equals} q99{value}"
    message = f"{trait}. By quantiles, {trainer.label} {outcome}."
    other = "min-max" if "min-max" in trainer.schemes else "mean-std"
    return _hazard("equal_quantiles", "warning", message, f"Normalise it by {other}.", measured, dims)


def _stretched(
    trainer: Trainer, measured: Measured, together: Sequence[tuple[int, list[Outlier]]], step: int
) -> Hazard:
    entry, dims = measured.entry, [dim for dim, _ in together]
    low, high, q01, q99 = (
        float(entry.by_step(measured.figures[name])[step, dims[0]]) for name in ("min", "max", "q01", "q99")
    )
    by_episode: dict[object, Outlier] = {}
    for outlier in (outlier for _, found in together for outlier in found):
        by_episode.setdefault(outlier.key, outlier)
    found = tuple(by_episode.values())
    schemes = schemes_of(trainer, measured, dims[:1])
    outcomes = []
    if "min-max" in schemes:
        always = f", which {trainer.label} always uses here," if len(schemes) == 1 else ""
        share = number(100 * (q99 - q01) / (high - low), 2)
        outcomes.append(f"by min-max{always} those are squeezed into {share}% of [-1, 1]")
    for scheme in schemes:
        if scheme in ("mean-std", "q01-q99") and not is_clipped(trainer, scheme, entry.is_action):
            outcomes.append(
                f"by {scheme} values reach {number(_largest(trainer, scheme, measured, dims), 3)}"
            )
    outcome = "; ".join(outcomes) or "the rest is clipped"
    at_step = f" at step {entry.steps[step]}" if entry.steps else ""
    others = f" So too {_labels(measured, dims[1:])}." if dims[1:] else ""
    message = (
        f"A few frames{_where(measured, found)} stretch {_names(measured, dims[:1])} to "
        f"{_interval(low, high)}{at_step}, while 98% lie in {_interval(q01, q99)}. "
        f"{outcome[0].upper()}{outcome[1:]}.{others}"
    )
    remedy = "Look at those frames. If they are glitches, drop or trim them, and train on an export."
    finding = _hazard("stretched_range", "warning", message, remedy, measured, dims[:1]).finding
    if len(measured.sheet.sources) == 1:
        frames = found[0].frames if len(found) == 1 else None
        finding = replace(finding, episodes=tuple(sorted(each.episode for each in found)), frames=frames)
    return Hazard(finding, measured, tuple(dims), found)


def _interval(low: float, high: float) -> str:
    return f"[{', '.join(told_apart(low, high))}]"


def _where(measured: Measured, found: Sequence[Outlier]) -> str:
    if not found:
        return ""
    worst, sources = found[0], measured.sheet.sources
    of = f" of {sources[worst.source].dataset.name}" if len(sources) > 1 else ""
    frame = f", frame {worst.frames[0]}"
    rest = [each.episode for each in found[1:]]
    also = counted(len(rest), "other episode") if of else episodes_named(rest)
    return f" (episode {worst.episode}{of}{frame}{f'; also {also}' if rest else ''})"


def _hazard(
    check: str, severity: Severity, message: str, remedy: str | None, measured: Measured, dims: list[int]
) -> Hazard:
    entry = measured.entry
    dimension = entry.dims[dims[0]] if len(dims) == 1 else None
    finding = Finding(check, severity, message, feature=entry.feature.key, dimension=dimension, remedy=remedy)
    return Hazard(finding, measured, tuple(dims))


def _largest(trainer: Trainer, scheme: Scheme, measured: Measured, dims: list[int]) -> float:
    with np.errstate(all="ignore"):
        largest = scale(trainer, scheme, measured.figures).largest(measured.figures)
    value = float(measured.entry.by_step(largest)[:, dims].max())
    return min(value, 1.0) if is_clipped(trainer, scheme, measured.entry.is_action) else value


def _batched(dims: list[int]) -> list[list[int]]:
    return [dims] if len(dims) > _MOST_APART else [[dim] for dim in dims]


def _subject(measured: Measured, dims: Sequence[int]) -> str:
    return f"{_names(measured, dims)} {'is' if len(dims) == 1 else 'are'}"


def _names(measured: Measured, dims: Sequence[int]) -> str:
    entry, place = measured.entry, measured.sheet.place
    listed = _labels(measured, dims)
    title = entry.title + (f" ({place.section})" if place.shared else "")
    return title if listed == entry.name else f"{listed} of {title}"


def _labels(measured: Measured, dims: Sequence[int]) -> str:
    labels = measured.entry.labels
    return names_listed([labels[dim] for dim in dims])
