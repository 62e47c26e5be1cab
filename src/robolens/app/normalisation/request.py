"""What the view's controls ask for: as a plan, as files, and as the command that does the same."""

import io
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.display import command_line
from robolens.embodiments.model import Embodiment
from robolens.embodiments.names import is_gripper
from robolens.embodiments.saved import EMBODIMENT_FILE, save_embodiment, to_text
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.trainers import lerobot, openpi, wallx, writing
from robolens.trainers.compare import compare
from robolens.trainers.compute import Computed, compute
from robolens.trainers.gr00t import files as gr00t
from robolens.trainers.hazards import Hazard, hazards
from robolens.trainers.plan import Plan
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scope import Scope
from robolens.verdicts.handover import review_flags
from robolens.verdicts.store import open_review


@dataclass(frozen=True)
class Preview:
    """The true statistics, their hazards, and how the stored files compare."""

    computed: Computed
    hazards: list[Hazard]
    compared: list[Finding]

    @property
    def findings(self) -> Findings:
        """What `norm` would print, besides the hazards."""
        return Findings([*self.computed.flaws, *self.computed.plan.findings])


@dataclass(frozen=True)
class Request:
    """One state of the controls.

    Attributes:
        source: The tag or file that gives just `embodiment` on a command line. "" where that needs no
            word, and None where nothing gives it, so that it has to be saved beside the files.
        folder: Where the files go, if not in the dataset's `meta/`.
        detail: What is relative: openpi's delta mask, or LeRobot's excluded words.
    """

    dataset: Dataset
    embodiment: Embodiment
    source: str | None
    trainer: str
    relative: bool
    detail: str = ""
    keys: tuple[str | None, str | None] = (None, None)
    folder: Path | None = None
    review: Path | None = None
    allow_partial: bool = False

    @property
    def out(self) -> Path:
        return self.folder or self.dataset.root / "meta"

    @property
    def saved(self) -> Embodiment | None:
        """The embodiment that is written beside the files, so that the command can name it."""
        embodiment, source = self._used()
        return embodiment if source is None else None

    def command(self) -> str:
        dataset, horizon = self.dataset, self.embodiment.horizon
        source = self._used()[1]
        flags: dict[str, Any] = {
            "embodiment": self.out / EMBODIMENT_FILE if source is None else source or None
        }
        if self.trainer == "lerobot" and self.relative:
            exclude = None if self.detail == ",".join(lerobot.EXCLUDED) else self.detail
            flags |= {"relative": True, "horizon": horizon, "exclude": exclude}
        if self.trainer == "openpi":
            flags |= {"horizon": horizon, "delta-mask": self.relative and (self.detail or None)}
        if self.trainer == "wallx" and dataset.name != dataset.root.name:
            flags["repo-id"] = dataset.name
        in_meta = self.trainer in ("gr00t", "lerobot")
        flags |= {} if in_meta else {"state-key": self.keys[0], "action-key": self.keys[1]}
        flags |= {"output-dir": self.folder if in_meta else self.out}
        words = ["robolens", "norm", self.trainer, str(dataset.root.absolute())]
        for name, value in (flags | {"allow-partial": self.allow_partial}).items():
            if value is not None and value is not False:
                words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
        return command_line([*words, *review_flags(self.review)])

    def preview(self) -> Preview:
        computed = compute(self._plan())
        return Preview(computed, hazards(computed), list(compare(computed)))

    def write(self) -> Norms:
        """Computed afresh, since the rows may have changed while the page was open."""
        norms = carry_out(self._plan(), check=False)
        if self.saved:
            save_embodiment(self.saved, self.out / EMBODIMENT_FILE)
        return norms

    def download(self) -> tuple[str, bytes]:
        """A file's name and content: an archive where there are several."""
        contents = writing.contents(writing.draft(compute(self._plan())))
        files = {path.name: content for path, content in contents.items()}
        files |= {EMBODIMENT_FILE: to_text(self.saved).encode()} if self.saved else {}
        if len(files) == 1:
            return files.popitem()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return f"{self.trainer}_statistics.zip", buffer.getvalue()

    def _plan(self) -> Plan:
        dataset, horizon, embodiment = self.dataset, self.embodiment.horizon, self._used()[0]
        scope = Scope(review=open_review(dataset, self.review), allow_partial=self.allow_partial)
        if self.trainer == "gr00t":
            return gr00t.plan(dataset, scope, embodiment=embodiment, output_dir=self.folder)
        if self.trainer == "wallx":
            return wallx.plan([dataset], self.out, scope, None, None, *self.keys, embodiment)
        if self.trainer == "openpi":
            if self.relative and not self.detail:
                raise RobolensError("Type a delta mask, as in 6,-1 for six dimensions on and one off.")
            mask = self.detail if self.relative else ""
            return openpi.plan([dataset], self.out, scope, horizon, mask, *self.keys, embodiment)
        if self.relative:
            return lerobot.plan(dataset, scope, True, horizon, self.detail, embodiment, self.folder)
        return lerobot.plan(dataset, scope, output_dir=self.folder)

    def _used(self) -> tuple[Embodiment | None, str | None]:
        """The embodiment that has a say in these files, and its `source`."""
        embodiment = self.embodiment
        if self.trainer != "gr00t":
            return (embodiment, self.source) if self.relative or self.trainer == "wallx" else (None, "")
        if self.source and self.relative == any(group.relative for group in embodiment.actions):
            return embodiment, self.source
        if not self.relative:
            return None, ""
        actions = tuple(
            replace(group, relative=group.name in relative_groups(embodiment)) for group in embodiment.actions
        )
        if not any(group.relative for group in actions):
            return None, ""
        return replace(embodiment, actions=actions, inferred=False, config=None), None


def relative_groups(embodiment: Embodiment) -> list[str]:
    """Those marked so; where none is, all that have a state and aren't grippers or hands."""
    marked = [group.name for group in embodiment.actions if group.relative]
    return marked or [
        group.name for group in embodiment.actions if group.state and not is_gripper(group.name)
    ]


def delta_mask(dataset: Dataset, embodiment: Embodiment) -> str:
    """openpi's mask for the joints that are relative, as far as they pair by position."""
    names = relative_groups(embodiment)
    groups = [group for group in embodiment.actions if group.name in names and not group.pose]
    if not groups:
        return ""
    on = {
        dim
        for group in groups
        for dim, partner in zip(group.dims, embodiment.state(group.state).dims, strict=True)
        if dim == partner and group.feature == groups[0].feature
    }
    return (
        openpi.mask_of([dim in on for dim in range(dataset.features[groups[0].feature].width)]) if on else ""
    )
