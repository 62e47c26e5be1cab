"""Compares an episode's rows with a source episode: their number, the state, the action and the task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.source import SourceEpisode, SourceValues
from robolens.display import pluralize, quote_difference
from robolens.findings import Finding
from robolens.verification.causes import FRAMES, TASK, Cause, Mismatch, is_explanation
from robolens.verification.conversion import Conversion
from robolens.verification.value_causes import Alignment, Explanation, explain_values

_TASK_INDEX = "task_index"
_SEGMENTS = 12
_EXPLAINED_MISFIT = 0.01
_HUGE = 1e30


@dataclass(frozen=True)
class RowComparison:
    """The result of comparing one episode with one source episode, or with none.

    Attributes:
        signature, source_signature: See `state_signature`.
        position: The position of the source episode in `Source.episodes`.
        checked: The columns that could be compared.
        misfit: 0 for a perfect match, little where a cause explains the difference, and up to 1.
        fastest_frames: For each of some equal segments, the frame where the joints move fastest.
            The fastest comes first.
        findings: What is wrong with the files of the source episode.
    """

    episode: int
    rows: int
    signature: np.ndarray
    position: int | None = None
    source_signature: np.ndarray | None = None
    mismatches: tuple[Mismatch, ...] = ()
    checked: tuple[str, ...] = ()
    misfit: float = 1.0
    fastest_frames: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class RowsJob:
    """Some episodes to compare: the unit of parallel work.

    Attributes:
        sources: By episode id, the position of its source episode and that episode. Some may have none.
        task_table: The text of each `task_index`. None if the rows have no such column.
        episode_tasks: The tasks of each episode, for a dataset without bookkeeping columns.
    """

    parts: Sequence[Part]
    sources: Mapping[int, tuple[int, SourceEpisode]]
    conversion: Conversion
    task_table: Mapping[int, str] | None
    episode_tasks: Mapping[int, tuple[str, ...]] | None

    @classmethod
    def create(
        cls,
        dataset: Dataset,
        ids: Sequence[int],
        sources: Mapping[int, tuple[int, SourceEpisode]],
        conversion: Conversion,
    ) -> "RowsJob":
        """The job for the episodes `ids`."""
        # Where the rows have index columns, a trainer takes the task from the rows too.
        has_indices = any(key in dataset.numeric_keys for key in BOOKKEEPING if key != "timestamp")
        task_table = dataset.tasks if _TASK_INDEX in dataset.numeric_keys else None
        episode_tasks = None if has_indices else {id: dataset.episodes[id].tasks for id in ids}
        own = {id: sources[id] for id in ids if id in sources}
        return cls(dataset.parts(ids), own, conversion, task_table, episode_tasks)

    def run(self) -> tuple[list[RowComparison], list[Finding]]:
        """A result for each episode that can be read, and the findings on those that cannot."""
        keys = [*self.conversion.keys, *([] if self.task_table is None else [_TASK_INDEX])]
        results: list[RowComparison] = []
        findings: list[Finding] = []
        for block in (block for part in self.parts for block in part.blocks(keys)):
            findings += block.findings
            for episode, rows in block.spans():
                with np.errstate(all="ignore"):  # NaN and infinity are reported as mismatches
                    columns = {key: block.flat(key)[rows].astype(np.float64) for key in keys}
                    results.append(self._compare(episode, columns))
        return results, findings

    def _compare(self, episode: int, columns: Mapping[str, np.ndarray]) -> RowComparison:
        conversion, state = self.conversion, columns[self.conversion.state_key]
        unmatched = RowComparison(episode, len(state), state_signature(state))
        if episode not in self.sources:
            return unmatched
        position, source = self.sources[episode]
        values = source.read()
        mismatches = list(self._compare_task(episode, columns, source))
        checked = [TASK] if source.tasks or mismatches else []
        misfit = 1.0
        if values.readable.any():
            checked += [FRAMES, *conversion.keys]
            in_values = list(_compare_values(episode, columns, values, conversion))
            in_length = list(_compare_length(episode, len(state), source, conversion.action_shift))
            mismatches += in_values + in_length
            misfit = _misfit(in_values) + _EXPLAINED_MISFIT * len(in_length)
        return replace(
            unmatched,
            position=position,
            source_signature=source_signature(values, conversion),
            mismatches=tuple(mismatches),
            checked=tuple(checked),
            misfit=misfit,
            fastest_frames=_fastest_frames(values.state[: len(state)]),
            findings=values.findings if source.frames else (),
        )

    def _compare_task(
        self, episode: int, columns: Mapping[str, np.ndarray], source: SourceEpisode
    ) -> Iterator[Mismatch]:
        rows, expected = len(columns[self.conversion.state_key]), [text.strip() for text in source.tasks]
        texts: dict[int, str | None] = {}
        ids, evidence = np.zeros(rows), f"the rows have no {_TASK_INDEX}"
        if self.task_table is not None:
            ids = columns[_TASK_INDEX][:, 0]
            texts = {id: self.task_table.get(id) for id in np.unique(ids).tolist()}
            if unknown := [id for id, text in texts.items() if text is None]:
                texts, evidence = {}, f"{_TASK_INDEX} {unknown[0]:g} is not among the dataset's tasks"
        elif self.episode_tasks is not None:
            if not expected:
                return
            texts, evidence = dict(enumerate(self.episode_tasks[episode][:1])), ""
        if not texts:
            yield Mismatch(episode, TASK, Cause("task_missing", evidence), (0, rows - 1))
        elif wrong := [id for id, text in texts.items() if expected and str(text).strip() not in expected]:
            frames = np.flatnonzero(np.isin(ids, wrong))
            actual, wanted = quote_difference(str(texts[ids[frames[0]]]), expected[0])
            cause = Cause("task_mismatch", f"it is {actual}, where the source has {wanted}")
            yield Mismatch(episode, TASK, cause).with_frames(frames, rows)


def state_signature(state: np.ndarray) -> np.ndarray:
    """A few numbers by which an episode's source is found without comparing it with every other.

    Returns:
        `[4, dims]` for a `state` `[frames, dims]`: each dimension's mean, std and trend, and the length.
    """
    state = state[np.isfinite(state).all(axis=1)].clip(-_HUGE, _HUGE)
    if not state.size:
        return np.zeros((4, 0))
    mean = state.mean(axis=0)
    trend = state[len(state) // 2 :].mean(axis=0) - mean
    return np.stack([mean, state.std(axis=0), trend, np.full_like(mean, len(state) * 1e-6)])


def source_signature(values: SourceValues, conversion: Conversion) -> np.ndarray:
    """The `state_signature` that a correct conversion of `values` has."""
    return state_signature(values.state[: max(1, len(values.state) - conversion.action_shift)])


def _compare_length(episode: int, rows: int, source: SourceEpisode, shift: int) -> Iterator[Mismatch]:
    if rows != (expected := max(0, source.frames - shift)):
        evidence = f"it is {rows:,}, where the source's {pluralize(source.frames, 'frame')} make {expected:,}"
        frames = (min(rows - 1, expected), rows - 1)
        yield Mismatch(episode, FRAMES, Cause("frame_count", evidence), frames, path=source.path)


def _compare_values(
    episode: int, columns: Mapping[str, np.ndarray], values: SourceValues, conversion: Conversion
) -> Iterator[Mismatch]:
    differing: dict[str, Alignment] = {}
    for key, name, source, offset in [
        (conversion.state_key, conversion.state_name, values.state, 0),
        (conversion.action_key, conversion.action_name, values.action, conversion.action_shift),
    ]:
        alignment = Alignment(columns[key], source, values.readable, offset, conversion.atol)
        if (width := columns[key].shape[1]) != source.shape[1]:
            evidence = f"{pluralize(width, 'dimension')}, where {name} has {source.shape[1]}"
            yield Mismatch(episode, key, Cause("width_mismatch", evidence))
        elif len(alignment.bad_rows()):
            differing[key] = alignment
    explanations = _explain(differing, values, conversion)
    shifts = {key: explanation.shift for key, explanation in explanations.items() if explanation}
    for key, alignment in differing.items():
        mismatch = _measure_difference(episode, key, alignment)
        if explanation := explanations[key]:
            causes = [_shift_cause(key, shifts, conversion)] if explanation.shift else []
            yield from (replace(mismatch, cause=cause) for cause in (*causes, *explanation.causes))
        else:
            yield mismatch


def _explain(
    differing: Mapping[str, Alignment], values: SourceValues, conversion: Conversion
) -> dict[str, Explanation | None]:
    state, action = (differing.get(key) for key in conversion.keys)
    # Where the source has one array for both, a feature that holds the other one shows as a shift.
    if conversion.state_name != conversion.action_name and action and action.matches(values.state, 0):
        if state is None:
            return {conversion.action_key: Explanation(causes=(Cause("action_is_state"),))}
        if state.matches(values.action, conversion.action_shift):
            return dict.fromkeys(differing, Explanation(causes=(Cause("state_action_swapped"),)))
    return {
        key: explain_values(each, values.state if each is action else None) for key, each in differing.items()
    }


def _measure_difference(episode: int, key: str, alignment: Alignment) -> Mismatch:
    converted, source = alignment.values(bad := alignment.bad_rows())
    differences = np.abs(converted - source)
    evidence = ""
    if not (finite := np.isfinite(differences)).all():
        evidence = f"the {'dataset' if np.isfinite(source).all() else 'source'} has NaN or infinity"
    # A dimension with a finite difference ranks above one with only NaN (-1), and that above an equal one.
    close = np.isclose(converted, source, atol=alignment.atol)
    worst = np.where(close, -2, np.where(finite, differences, -1)).max(axis=0)
    largest = float(worst.max()) if worst.max() >= 0 else None
    mismatch = Mismatch(
        episode, key, Cause("values_differ", evidence), largest=largest, dimension=int(worst.argmax())
    )
    return mismatch.with_frames(bad, len(alignment.rows()))


def _shift_cause(key: str, shifts: Mapping[str, int], conversion: Conversion) -> Cause:
    """The cause for the feature `key`, given the shift in frames of each feature that is shifted."""
    state, action = (shifts.get(each, 0) for each in conversion.keys)
    expected = conversion.action_shift

    def evidence(name: str, offset: int, expected_offset: int) -> str:
        actual, wanted = (f"t {'+-'[n < 0]} {abs(n)}" if n else "t" for n in (offset, expected_offset))
        return f"row t holds {name}[{actual}] instead of {name}[{wanted}]"

    if expected and state == expected == -action:
        return Cause("state_action_swapped")
    if key == conversion.state_key or action == state:
        along = ", and the action with it" if action == state else ""
        return Cause("state_shifted", evidence(conversion.state_name, state, 0) + along)
    check = {-expected: "action_not_shifted", expected: "action_shifted_twice"}.get(action, "action_shifted")
    return Cause(check, evidence(conversion.action_name, expected + action, expected))


def _misfit(mismatches: Sequence[Mismatch]) -> float:
    """The mean over the state and the action of the share of rows that differ without an explanation."""
    shares = {each.column: each.bad / each.compared if each.bad else 1.0 for each in mismatches}
    shares |= {each.column: _EXPLAINED_MISFIT for each in mismatches if is_explanation(each.cause.check)}
    return sum(shares.values()) / 2


def _fastest_frames(state: np.ndarray) -> tuple[int, ...]:
    if len(state) < 2:
        return ()
    speed = np.nan_to_num(np.abs(np.diff(state, axis=0)), posinf=0).sum(axis=1)
    segments = np.array_split(np.arange(len(speed)), min(_SEGMENTS, len(speed)))
    frames = [int(segment[speed[segment].argmax()]) for segment in segments]
    return tuple(sorted(frames, key=lambda frame: -speed[frame]))
