"""The options of the Review page."""

from typing import TYPE_CHECKING, Any

import param

from robolens.app.options import Choice, Options
from robolens.verdicts.marks import VERDICTS

if TYPE_CHECKING:
    from robolens.ranking.result import Ranking

FLAGGED = "flagged"
UNDECIDED = "none"
FILTERS = ("task", "task_contains", "reason", "verdict", "success", "split")
LIKENESS = "likeness"
QUEUE_OPTIONS = ("order", "reverse", "like", "like_camera", "like_moment", *FILTERS)


class ReviewOptions(Options):
    """The order and the filters of the queue, which the Gallery shares, and what is played beside one."""

    order = Choice(
        default="score",
        doc="`score`, `mse` or a signal (worst first), `length` (longest first), `episode` or `likeness`.",
    )
    reverse = param.Boolean()
    like = param.Integer(
        None, doc="For the order `likeness`, the id of the episode that the others are like."
    )
    like_camera = param.String(doc="The camera whose pictures are compared for that. Empty for the first.")
    like_moment = param.Number(1.0, bounds=(0, 1), doc="Their moment, from 0 for the first frame to 1.")
    task = Choice(doc="A task's whole text.")
    task_contains = param.String(label="Search tasks")
    reason = Choice(label="Finding", doc="`flagged`, or the name of a signal or check.")
    verdict: "param.Selector[str | None]" = param.Selector(
        objects={"All verdicts": None, "Undecided": UNDECIDED}
        | {each.capitalize(): each for each in VERDICTS}
    )
    success = Choice(doc="`yes` or `no`, as the dataset records it.")
    split = Choice(doc="The name of one of a recording's splits.")
    compare = param.Integer(None, doc="The id of the episode that is played beside each other one.")
    usual_path = param.Boolean(doc="Whether the range of the other episodes is shaded in the plots.")
    ticked: frozenset[int] = param.Parameter(frozenset(), precedence=-1, doc="The selected rows' ids.")  # type: ignore[assignment]
    shown_ranking = param.Parameter(precedence=-1, doc="The one that the rows are in the order of, or None.")

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self.param.watch(lambda *events: self.take_latest_ranking(), list(QUEUE_OPTIONS))

    def take_latest_ranking(self) -> None:
        """Let the rows move to where the session's latest ranking has them."""
        self.shown_ranking = None

    def needs_pictures_of(self, shown: "Ranking", latest: "Ranking") -> bool:
        """Whether a link has chosen an order or a filter that only `latest` can give."""
        names = {self.order, self.reason} & {LIKENESS, *latest.labels}
        return shown.pictures is None and bool(names - shown.labels.keys())
