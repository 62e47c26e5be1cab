"""The options of the Gallery page. Its order and filters are Review's."""

import param

from robolens.app.options import Choice, Options


class GalleryOptions(Options):
    """Which picture of each episode is shown, and how."""

    camera = Choice(doc="A camera's key.")
    moment = param.Number(1.0, bounds=(0, 1), step=0.05, doc="From 0 for the first frame to 1 for the last.")
    size: "param.Selector[str]" = param.Selector(
        default="medium", objects={"S": "small", "M": "medium", "L": "large"}, label="Size of the tiles"
    )
    show: "param.Selector[str]" = param.Selector(objects={"Tiles": "tiles", "Overlay": "overlay"})
