"""The options of the Compare page."""

import param

from robolens.app.options import Choice, Options

BY = "by:"
GROUPINGS = {"Its sessions": f"{BY}session", "Its tasks": f"{BY}task"}


class CompareOptions(Options):
    """What the dataset is compared with, and how the difference is shown."""

    against = Choice(label="Compare with", doc="One of `GROUPINGS`, or another dataset's path or name.")
    group = Choice(doc="The task or session that is compared with the first. It starts as the worst.")
    show: "param.Selector[str]" = param.Selector(
        objects={
            "Histograms": "histograms",
            "Usual paths": "paths",
            "Pictures": "pictures",
            "Player": "player",
        }
    )
    dimensions = Choice(doc="The rank of the first dimension that is plotted, as text.")
    episode = param.Integer(None, doc="The reference's episode in the player. None takes its most typical.")
    other_episode = param.Integer(None)
