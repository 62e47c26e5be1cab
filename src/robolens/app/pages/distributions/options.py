"""The options of the Distributions page."""

import param

from robolens.app.options import Choice, Options

TAILS = {"Below q01": "below", "Above q99": "above", "Range": "range"}


class DistributionsOptions(Options):
    """Which histograms are shown, and in which range of one of them episodes are searched for."""

    group = Choice(doc="A group of joints, or a feature.")
    scale: "param.Selector[str]" = param.Selector(objects={"Linear": "linear", "Log": "log"})
    dimension = Choice(doc="The title of the histogram that is searched.")
    tail: "param.Selector[str]" = param.Selector(objects=TAILS)
    side: "param.Selector[str]" = param.Selector(
        objects={"State": "state", "Action": "action"}, doc="Whose tail, where the histogram shows both."
    )
    low = param.Number(None, label="From", doc="This and `high` count while `tail` is `range`.")
    high = param.Number(None, label="To")
