"""The options of the Review page."""

import param

from robolens.app.options import Choice, Options
from robolens.verdicts.marks import VERDICTS

FLAGGED = "flagged"
UNDECIDED = "none"
FILTERS = ("task", "task_contains", "reason", "verdict")
QUEUE_OPTIONS = ("order", "reverse", *FILTERS)


class ReviewOptions(Options):
    """The order and the filters of the queue, and what is played beside an episode."""

    order = Choice(
        default="score",
        doc="`score`, `mse` or a signal (worst first), `length` (longest first) or `episode`.",
    )
    reverse = param.Boolean()
    task = Choice(doc="A task's whole text.")
    task_contains = param.String(label="Search tasks")
    reason = Choice(label="Finding", doc="`flagged`, or the name of a signal or check.")
    verdict: "param.Selector[str | None]" = param.Selector(
        objects={"All verdicts": None, "Undecided": UNDECIDED}
        | {each.capitalize(): each for each in VERDICTS}
    )
    compare = param.Integer(None, doc="The id of the episode that is played beside each other one.")
    usual_path = param.Boolean(doc="Whether the range of the other episodes is shaded in the plots.")
