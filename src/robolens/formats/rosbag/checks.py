"""The check that only bags need."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.findings import Fault, Finding
from robolens.formats.recordings.roles import bare_name

if TYPE_CHECKING:
    from robolens.formats.rosbag.reader import BagDataset

_ERROR_SECONDS = 0.5
_STALE = Fault(
    "stale_topic",
    "warning",
    "A topic of {feature} paused in {}, so its last message is repeated",
    "Trim or drop the episode, or leave the topic out with --use.",
)


class StalenessCheck(BuiltInCheck):
    """An observed topic must not pause. A command may: it holds until the next one."""

    name = "staleness"
    hidden_by_copy = mended_by_verdict = (_STALE.check,)

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        """A copy would not show that an episode's start is lost. A trim says that the user has seen it."""
        yield from super().hidden_faults(context)
        for each in (each for each in context.dataset.findings if each.check == "late_topic"):
            if ids := tuple(id for id in each.episodes if id not in context.selection.trims):
                yield replace(each, severity="error", episodes=ids)

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        dataset = cast("BagDataset", context.dataset)
        sources = {key: each for key, each in dataset.feature_sources().items() if key in context.keys}
        observed: dict[str, str] = {}
        commands = set(dataset.names_in("action")) - set(dataset.names_in("state"))
        for key in (key for key in sources if key.startswith("observation.")):
            for name in set(map(bare_name, sources[key].names)) - commands:
                observed.setdefault(dataset.streams[name].topic, key)
        for id in context.selection.episodes:
            for topic, key in observed.items():
                for frames, seconds in own.pauses if (own := dataset.staleness[id].get(topic)) else ():
                    fault = replace(_STALE, severity="error" if seconds > _ERROR_SECONDS else "warning")
                    yield fault.of(key).at([id], f"{topic}, for {seconds:.2f} s", frames, size=seconds)
        main = [key for key in sources if key in ("observation.state", "action", *dataset.cameras)]
        yield Finding(
            "topics",
            "note",
            f"The topics are put on a clock of {dataset.fps:g} fps.",
            details=tuple(f"{key}: {', '.join(sources[key].names)} ({sources[key].remark})." for key in main),
            remedy="Choose other topics with --use, and another rate with --fps.",
        )
