"""A page for the browser tests: an hour-long clip with a spike, a short one, and a text field."""

import numpy as np
import panel as pn

from robolens.app.player import Band, Camera, Clip, Curve, Player, Plot
from robolens.errors import MissingPictureError
from robolens.video.pictures import Pictures
from tests.support.datasets import paint


class Painted(Pictures):
    def __init__(self, offset=0, missing=()):
        self.offset, self.missing = offset, missing

    def picture(self, frame, fit=None):
        if frame in self.missing:
            raise MissingPictureError("<b>Lost</b> on the way.")
        width = min(1024, fit[0], fit[1] * 4 // 3) // 16 * 16
        return paint((frame + self.offset) % 2**16, (width * 3 // 4, width))


calm = np.zeros(108_000)
calm[54_321] = 9
hour = Player(height=420, sizing_mode="stretch_width")
plot = Plot("arm", (Curve("elbow", calm, "state", colour=3),))
spike = Band("Spike", (54_321, 54_321), "It spikes.", "note", joint="elbow")
hour.load(Clip(len(calm), 30, (Camera("hour", Painted),), (plot,), (spike,)))

short = Player(height=420, sizing_mode="stretch_width")
cameras = (Camera("left", Painted), Camera("right", lambda: Painted(1000, missing={20})))
ramp = Plot("<i>ramp</i>", (Curve("<u>wrist</u>", np.arange(300) / 4, "state"),))
short.load(Clip(300, 30, cameras, (ramp,), (Band("Jump", (100, 104)), Band("Stuck", (200, 220)))))

pn.Column(short, hour, pn.widgets.TextInput(label="Elsewhere"), sizing_mode="stretch_width").servable()
