"""An episode's rows against a take: their number, the state, the action and the task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens.datasets.block import Part
from robolens.display import counted
from robolens.findings import Finding
from robolens.formats.yam.take import Joints, Take
from robolens.verification.causes import Cause
from robolens.verification.conversion import Conversion
from robolens.verification.mismatch import FRAMES, TASK, Mismatch
from robolens.verification.numbers import Explanation, Overlay, explain
from robolens.verification.sketch import sketch

TASK_INDEX = "task_index"
_STRETCHES = 12
_EXPLAINED = 0.01
_MOST_QUOTED = 80


@dataclass(frozen=True)
class Compared:
    """What came of holding an episode against a take, or against none.

    Attributes:
        checked: The columns that could be compared.
        misfit: 0 for a perfect fit, little for one with a named cause, and up to 1 for none at all.
        busiest: The frame at which the joints move fastest, in each of some equal stretches; fastest first.
        findings: What is wrong with the take's own files.
    """

    episode: int
    rows: int
    sketch: np.ndarray
    take: Take | None = None
    raw_sketch: np.ndarray | None = None
    mismatches: tuple[Mismatch, ...] = ()
    checked: tuple[str, ...] = ()
    misfit: float = 1.0
    busiest: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class RowsJob:
    """Some episodes, and the take for each that has one. `tasks` is None where rows name no task."""

    parts: Sequence[Part]
    takes: Mapping[int, Take]
    conversion: Conversion
    tasks: Mapping[int, str] | None

    def run(self) -> tuple[list[Compared], list[Finding]]:
        """Each episode that can be read, and what went wrong in reading."""
        keys = [*self.conversion.offsets, *([] if self.tasks is None else [TASK_INDEX])]
        compared: list[Compared] = []
        findings: list[Finding] = []
        for block in (block for part in self.parts for block in part.blocks(keys)):
            findings += block.findings
            for episode, rows in block.spans():
                with np.errstate(all="ignore"):  # what isn't finite is reported, not warned of
                    columns = {key: block.flat(key)[rows].astype(np.float64) for key in keys}
                    compared.append(self._compare(episode, columns))
        return compared, findings

    def _compare(self, episode: int, columns: Mapping[str, np.ndarray]) -> Compared:
        conversion, take = self.conversion, self.takes.get(episode)
        state = columns[conversion.state_key]
        alone = Compared(episode, len(state), sketch(state))
        if take is None:
            return alone
        joints = take.joints(conversion.array)
        mismatches = list(self._task(episode, columns, take))
        checked = [TASK] if take.prompts or mismatches else []
        misfit = 1.0
        if joints.known.any():
            checked += [FRAMES, *conversion.offsets]
            numbers = _numbers(episode, columns, joints, conversion)
            counts = list(_count(episode, len(state), take, conversion.action_shift))
            mismatches += numbers + counts
            misfit = _misfit(numbers) + _EXPLAINED * len(counts)
        return replace(
            alone,
            take=take,
            raw_sketch=take_sketch(joints, conversion),
            mismatches=tuple(mismatches),
            checked=tuple(checked),
            misfit=misfit,
            busiest=_busiest(joints.values[: len(state)]),
            findings=joints.findings if take.frames else (),
        )

    def _task(self, episode: int, columns: Mapping[str, np.ndarray], take: Take) -> Iterator[Mismatch]:
        if self.tasks is None:
            yield Mismatch(episode, TASK, Cause("task_missing", f"the rows have no {TASK_INDEX}"))
            return
        ids, prompts = columns[TASK_INDEX][:, 0], [prompt.strip() for prompt in take.prompts]
        texts = {id: self.tasks.get(id) for id in np.unique(ids).tolist()}
        if unknown := [id for id, text in texts.items() if text is None]:
            why = f"{TASK_INDEX} {unknown[0]:g} is not among the dataset's tasks"
            yield Mismatch(episode, TASK, Cause("task_missing", why))
        elif wrong := [id for id, text in texts.items() if prompts and str(text).strip() not in prompts]:
            frames = np.flatnonzero(np.isin(ids, wrong))
            got, wanted = str(texts[ids[frames[0]]])[:_MOST_QUOTED], prompts[0][:_MOST_QUOTED]
            why = f"there it is {got!r}, where the recording has {wanted!r}"
            yield Mismatch(episode, TASK, Cause("task_mismatch", why)).at(frames, len(ids))


def take_sketch(joints: Joints, conversion: Conversion) -> np.ndarray:
    """The sketch of the state that a faithful conversion of these joints has."""
    return sketch(joints.values[: max(1, len(joints.values) - conversion.action_shift)])


def _count(episode: int, rows: int, take: Take, shift: int) -> Iterator[Mismatch]:
    expected = max(0, take.frames - shift)
    if rows != expected:
        why = (
            f"the frame count is {rows:,}, where the {counted(take.frames, 'frame')} "
            f"of {take.folder} make {expected:,}"
        )
        frames = (min(rows - 1, expected), rows - 1)
        yield Mismatch(episode, FRAMES, Cause("frame_count", why), frames, path=str(take.folder))


def _numbers(
    episode: int, columns: Mapping[str, np.ndarray], joints: Joints, conversion: Conversion
) -> list[Mismatch]:
    mismatches, measured, accounts = [], {}, {}
    width = joints.values.shape[1]
    for key, offset in conversion.offsets.items():
        if (own := columns[key].shape[1]) != width:
            why = (
                f"{key} has {counted(own, 'dimension')}, where the recording's {conversion.array} has {width}"
            )
            mismatches.append(Mismatch(episode, key, Cause("width_mismatch", why)))
            continue
        overlay = Overlay(columns[key], joints.values, joints.known, offset, conversion.atol)
        if len(bad := overlay.bad_rows()):
            measured[key], accounts[key] = _measure(episode, key, overlay, bad), explain(overlay)
    shifts = {key: account.shift for key, account in accounts.items() if account}
    for key, mismatch in measured.items():
        account: Explanation | None = accounts[key]
        if account is None:
            mismatches.append(mismatch)
            continue
        causes = [_shift_cause(key, shifts, conversion)] if account.shift else []
        mismatches += [replace(mismatch, cause=cause) for cause in (*causes, *account.causes)]
    return mismatches


def _measure(episode: int, key: str, overlay: Overlay, bad: np.ndarray) -> Mismatch:
    got, raw = overlay.sides(bad)
    gaps = np.abs(got - raw)
    why = ""
    if not (finite := np.isfinite(gaps)).all():
        why = f"the {'dataset' if np.isfinite(raw).all() else 'recording'} has NaN or infinity there"
    worst = np.where(np.isclose(got, raw, atol=overlay.atol), -2, np.where(finite, gaps, -1)).max(axis=0)
    largest = float(worst.max()) if worst.max() >= 0 else None
    mismatch = Mismatch(
        episode, key, Cause("values_differ", why), largest=largest, dimension=int(worst.argmax())
    )
    return mismatch.at(bad, len(overlay.rows()))


def _shift_cause(key: str, shifts: Mapping[str, int], conversion: Conversion) -> Cause:
    state, action = shifts.get(conversion.state_key, 0), shifts.get(conversion.action_key, 0)
    meant = conversion.action_shift

    def holds(offset: int, instead: int) -> str:
        now, due = (f"t {'+-'[each < 0]} {abs(each)}" if each else "t" for each in (offset, instead))
        return f"row t holds {conversion.array}[{now}] instead of {conversion.array}[{due}]"

    if meant and state == meant == -action:
        return Cause("state_action_swapped", "the state and the action are swapped")
    if key == conversion.state_key or action == state:
        along = ", and the action with it" * (action == state)
        why = f"the state is shifted by {counted(abs(state), 'frame')}{along}; {holds(state, 0)}"
        return Cause("state_shifted", why)
    if action == -meant:
        return Cause("action_not_shifted", f"the action is not shifted; {holds(0, meant)}")
    if action == meant:
        return Cause("action_shifted_twice", f"the action is shifted twice; {holds(2 * meant, meant)}")
    return Cause("action_shifted", f"the action is shifted wrongly; {holds(meant + action, meant)}")


def _misfit(mismatches: Sequence[Mismatch]) -> float:
    shares = {
        each.column: _EXPLAINED if each.cause.kind.likely else each.bad / each.compared if each.bad else 1.0
        for each in mismatches
    }
    return sum(shares.values()) / 2


def _busiest(joints: np.ndarray) -> tuple[int, ...]:
    if len(joints) < 2:
        return ()
    speed = np.nan_to_num(np.abs(np.diff(joints, axis=0)), posinf=0).sum(axis=1)
    stretches = np.array_split(np.arange(len(speed)), min(_STRETCHES, len(speed)))
    frames = [int(stretch[speed[stretch].argmax()]) for stretch in stretches]
    return tuple(sorted(frames, key=lambda frame: -speed[frame]))
