"""Dimensions that cannot be normalised well, each with what the trainer will make of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.display import episodes_text, join_names, number, pluralize
from robolens.embodiments.following import NO_COMMAND, NOT_FOLLOWING
from robolens.findings import Finding, Severity
from robolens.trainers.compare import format_pair
from robolens.trainers.compute import EntryStatistics, PlanStatistics
from robolens.trainers.outliers import Outlier, find_outliers
from robolens.trainers.scaling import Scheme
from robolens.trainers.trainer import Trainer

_NEARLY_CONSTANT = 0.01  # a range, as a share of that of the entry's typical dimension
_NEARLY_CONSTANT_ALONE = 1e-3  # a range, as a share of the dimension's own magnitude
_EQUAL_QUANTILES = 1e-6  # q99 - q01, as a share of their magnitude
_STRETCHED = 0.2  # q99 - q01, as a share of the range
_MOST_APART = 2  # more dimensions than this with the same problem make one finding


@dataclass(frozen=True)
class ScalingProblem:
    """A finding about some `dims` of an entry, and the frames that cause it, worst first."""

    finding: Finding
    computed: EntryStatistics
    dims: tuple[int, ...]
    outliers: tuple[Outlier, ...] = ()


def find_scaling_problems(computed: PlanStatistics) -> list[ScalingProblem]:
    """Those of every dimension that reaches the network."""
    entries = [_EntryProblems(computed.plan.trainer, each) for each in computed.entries if each.entry.inputs]
    outliers = find_outliers(
        {each.computed: [*each.dims["equal"], *each.dims["stretched"]] for each in entries}
    )
    return [problem for each in entries for problem in each.problems(outliers[each.computed])]


def without_scaling_side_effects(findings: Iterable[Finding]) -> list[Finding]:
    """A dimension that does not follow its command, or has none, is not padding, and no trim mends it."""
    listed = list(findings)
    dead = {(f.dataset, f.feature, f.dimension) for f in listed if f.check in (NOT_FOLLOWING, NO_COMMAND)}
    return [
        each
        for each in listed
        if (each.check, each.severity) not in (("constant_dimension", "note"), ("stretched_range", "warning"))
        or dead.isdisjoint((each.dataset, each.feature, dim) for dim in (each.dimension, None))
    ]


class _EntryProblems:
    """Sorts one entry's dimensions by their problem, from the statistics alone, and words the findings.

    Attributes:
        spans: `[dims]`, the ranges.
        typical: The median of q99 - q01 over the dimensions that move.
        cores: `[steps, dims]`, the share of the range that lies between q01 and q99.
        dims: The dimensions that are "zero", "constant", "nearly_constant", "equal" or "stretched".
    """

    def __init__(self, trainer: Trainer, computed: EntryStatistics) -> None:
        self.trainer, self.scaling = trainer, trainer.scaling
        self.computed, self.entry = computed, computed.entry
        low, high, q01, q99 = map(computed.by_step, ("min", "max", "q01", "q99"))
        with np.errstate(all="ignore"):
            self.spans, magnitude = (high - low).max(axis=0), np.maximum(abs(low), abs(high)).max(axis=0)
            self.cores = np.where(high > low, (q99 - q01) / (high - low), 1)
            narrow = q99 - q01 <= _EQUAL_QUANTILES * np.maximum(abs(q01), abs(q99))
            is_equal = ((narrow | self.scaling.is_zeroed(q01, q99)) & (high > low)).any(axis=0)
            usual = (q99 - q01).max(axis=0)
        moving, least_core = np.sort(usual[usual > 0]), self.cores.min(axis=0)
        self.typical = float(moving[len(moving) // 2]) if len(moving) else 0.0
        least_span = 0 if self.entry.relative else _NEARLY_CONSTANT * self.typical
        self.dims = defaultdict[str, list[int]](list)
        for dim in (dim for dim in self.entry.inputs if np.isfinite(self.spans[dim])):
            if self.spans[dim] == 0:
                self.dims["constant" if magnitude[dim] else "zero"].append(dim)
            elif self.spans[dim] < max(least_span, _NEARLY_CONSTANT_ALONE * magnitude[dim]):
                self.dims["nearly_constant"].append(dim)
            elif is_equal[dim] and "q01-q99" in self._schemes(dim):
                self.dims["equal"].append(dim)
            elif least_core[dim] < _STRETCHED:
                self.dims["stretched"].append(dim)
        self.dims["stretched"].sort(key=least_core.__getitem__)

    def problems(self, outliers: Mapping[int, list[Outlier]]) -> Iterator[ScalingProblem]:
        if self.dims["zero"]:
            yield self._constant_problem(self.dims["zero"], is_padding=True)
        yield from map(self._constant_problem, _group_dims(self.dims["constant"]))
        yield from map(self._nearly_constant_problem, _group_dims(self.dims["nearly_constant"]))
        for dims in _group_dims(self.dims["equal"]):
            yield replace(self._equal_problem(dims), outliers=tuple(outliers[dims[0]]))
        # One glitch often stretches several joints, so they are grouped by their worst episode.
        by_episode = defaultdict[int | None, dict[int, list[Outlier]]](dict)
        for dim in self.dims["stretched"]:
            by_episode[outliers[dim][0].pooled_episode if outliers[dim] else None][dim] = outliers[dim]
        yield from map(self._stretched_problem, by_episode.values())

    def _constant_problem(self, dims: list[int], is_padding: bool = False) -> ScalingProblem:
        value, label = float(self.computed.by_step("min")[0, dims[0]]), self.trainer.label
        state = f"always {number(value)}" if len(dims) == 1 or is_padding else "constant"
        divisor = self.scaling.epsilon or self.scaling.zero_divisor
        by_std = [self.entry.inputs[dim] == "mean-std" for dim in dims]
        unscaled = f"passes it through unscaled{', clipped to [-1, 1]' * self.entry.is_action}"
        if divisor is None and all(by_std):
            effect = f"By mean-std, {label} {unscaled}."
        elif divisor is None:
            effect = f"{label} gives the network 0 there, whatever the robot does later."
            effect += f" By mean-std it {unscaled}." if any(by_std) else ""
        elif self.scaling.clips:
            effect = f"{label} divides by a range of 0, which gives -1 or, in some versions, NaN."
        else:
            effect = (
                f"{label} gives the network 0 or -1 there, dividing by {divisor:g}: "
                f"a later change of 0.01 becomes {number(0.01 / divisor)} or more."
            )
        remedy = None if is_padding else "Leave it out of what the policy uses, or record it moving."
        message = f"{self._subject(dims)} {state}{', like padding' if is_padding else ''}."
        return self._problem("constant_dimension", dims, message, effect, remedy)

    def _nearly_constant_problem(self, dims: list[int]) -> ScalingProblem:
        span, schemes = float(self.spans[dims].max()), self._schemes(dims[0])
        low, high = (self.computed.by_step(name)[:, dims] for name in ("min", "max"))
        if self.scaling.is_zeroed(low, high).all() and schemes != ["mean-std"]:
            effect = f"{self.trainer.label} takes that for no range, and gives the network 0 there."
        else:
            largest = number(max(self._largest(scheme, dims) for scheme in schemes), 3)
            effect = f"Normalising magnifies what may be only noise, to values up to {largest}."
        typical = f", where a typical dimension moves by {number(self.typical, 3)}"
        message = (
            f"{self._subject(dims)} nearly constant: a range of {'at most ' * (len(dims) > 1)}"
            f"{number(span, 3)}{typical if self.typical > 10 * span else ''}."
        )
        remedy = "Leave it out of what the policy uses, unless so small a movement matters."
        return self._problem("nearly_constant", dims, message, effect, remedy)

    def _equal_problem(self, dims: list[int]) -> ScalingProblem:
        q01, q99 = (self.computed.by_step(name)[0, dims] for name in ("q01", "q99"))
        if self.scaling.is_zeroed(q01, q99).all():
            effect = "makes it 0 in every frame, so the network never sees it move"
        elif self.scaling.clips:
            effect = "has no range to divide by, and all of its movement is clipped"
        else:
            effect = f"turns its movement into values up to {number(self._largest('q01-q99', dims), 3)}"
        equals = "equals" if (q01 == q99).all() else "almost equals"
        value = f" ({number(float(q01[0]))})" if len(dims) == 1 else ""
        message = f"{self._subject(dims)} used so rarely that q01 {equals} q99{value}."
        remedy = f"Normalise it by {'min-max' if 'min-max' in self.trainer.schemes else 'mean-std'}."
        effect = f"By quantiles, {self.trainer.label} {effect}."
        return self._problem("equal_quantiles", dims, message, effect, remedy)

    def _stretched_problem(self, by_dim: Mapping[int, list[Outlier]]) -> ScalingProblem:
        dims = list(by_dim)
        step, schemes = int(self.cores[:, dims[0]].argmin()), self._schemes(dims[0])
        low, high, q01, q99 = (
            float(self.computed.by_step(name)[step, dims[0]]) for name in ("min", "max", "q01", "q99")
        )
        by_episode: dict[int, Outlier] = {}
        for outlier in (outlier for found in by_dim.values() for outlier in found):
            by_episode.setdefault(outlier.pooled_episode, outlier)
        outliers, effects = tuple(by_episode.values()), []
        if "min-max" in schemes:
            always = f", which {self.trainer.label} always uses here," if len(schemes) == 1 else ""
            share = number(100 * (q99 - q01) / (high - low), 2)
            effects.append(f"by min-max{always} those are squeezed into {share}% of [-1, 1]")
        for scheme in schemes:
            if scheme != "min-max" and not self.scaling.is_clipped(scheme, self.entry.is_action):
                effects.append(f"by {scheme} values reach {number(self._largest(scheme, dims), 3)}")
        effect = "; ".join(effects) or "the rest is clipped"
        others = f" The same frames stretch {self._labels(dims[1:])}." if dims[1:] else ""
        at_step = f" at step {self.entry.steps[step]}" if self.entry.steps else ""
        message = (
            f"A few frames{_describe_outliers(outliers)} stretch {self._name(dims[:1])} to "
            f"[{', '.join(format_pair(low, high))}]{at_step}, while 98% lie in "
            f"[{', '.join(format_pair(q01, q99))}]."
        )
        remedy = "Look at those frames. If they are glitches, drop or trim them, and train on an export."
        effect = f"{effect[0].upper()}{effect[1:]}.{others}"
        dataset = outliers[0].dataset if outliers else None
        finding = replace(
            self._problem("stretched_range", dims[:1], message, effect, remedy).finding,
            episodes=tuple(sorted({each.episode for each in outliers if each.dataset == dataset})),
            frames=outliers[0].frames if len(outliers) == 1 else None,
            dataset=dataset,
        )
        return ScalingProblem(finding, self.computed, tuple(dims), outliers)

    def _problem(
        self, check: str, dims: list[int], message: str, effect: str, remedy: str | None
    ) -> ScalingProblem:
        key, dimension = self.entry.feature.key, self.entry.dims[dims[0]] if len(dims) == 1 else None
        severity: Severity = "warning" if remedy else "note"
        finding = Finding(
            check, severity, message, feature=key, dimension=dimension, remedy=remedy, details=(effect,)
        )
        return ScalingProblem(finding, self.computed, tuple(dims))

    def _schemes(self, dim: int) -> list[Scheme]:
        """The schemes that may be applied to a dimension. q10-q90 needs quantiles that are not computed."""
        fixed = self.entry.inputs[dim]
        return [fixed] if fixed else [scheme for scheme in self.trainer.schemes if scheme != "q10-q90"]

    def _largest(self, scheme: Scheme, dims: list[int]) -> float:
        """The largest magnitude that the network gets in any of `dims`."""
        statistics = self.computed.statistics
        with np.errstate(all="ignore"):
            largest = self.scaling.affine_map(scheme, statistics).largest(
                statistics["min"], statistics["max"]
            )
        value = float(self.entry.by_step(largest)[:, dims].max())
        return min(value, 1.0) if self.scaling.is_clipped(scheme, self.entry.is_action) else value

    def _subject(self, dims: Sequence[int]) -> str:
        return f"{self._name(dims)} {'is' if len(dims) == 1 else 'are'}"

    def _name(self, dims: Sequence[int]) -> str:
        file, labels = self.computed.file, self._labels(dims)
        title = self.entry.title + (f" ({file.section})" if file.shared else "")
        return title if labels == self.entry.name else f"{labels} of {title}"

    def _labels(self, dims: Sequence[int]) -> str:
        labels = self.entry.labels
        return join_names([labels[dim] for dim in dims])


def _group_dims(dims: list[int]) -> list[list[int]]:
    return [dims] if len(dims) > _MOST_APART else [[dim] for dim in dims]


def _describe_outliers(outliers: Sequence[Outlier]) -> str:
    """As in " (episode 3, frame 50; also episode 0)"."""
    if not outliers:
        return ""
    worst, rest = outliers[0], [each.episode for each in outliers[1:]]
    of = f" of {worst.dataset}" if worst.dataset else ""
    also = pluralize(len(rest), "other episode") if of or len(rest) > 5 else episodes_text(rest)
    return f" (episode {worst.episode}{of}, frame {worst.frames[0]}{f'; also {also}' if rest else ''})"
