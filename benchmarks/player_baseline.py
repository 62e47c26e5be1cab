"""The plain Panel way: a slider, an image pane for each camera, and curves under a DynamicMap cursor.

It has the player's decoders and picture quality, so that the two differ only in what is compared.
"""

import sys

import holoviews as hv
import panel as pn

import robolens
from robolens.video.sampling import encode_jpeg

hv.extension("bokeh")
dataset = robolens.open_dataset(sys.argv[1])
rows = dataset.read(0)
sources = [dataset.pictures(0, camera) for camera in dataset.cameras]
slider = pn.widgets.IntSlider(label="Frame", end=dataset.episodes[0].length - 1, width=900)
panes = [pn.pane.JPG(width=320, height=240) for _ in sources]


def show(frame: int) -> None:
    for pane, source in zip(panes, sources, strict=True):
        pane.object = encode_jpeg(source.picture(frame))


def plot(joints: range) -> hv.DynamicMap:
    curves = [
        hv.Curve(rows[key][:, joint], "frame", "value").opts(line_dash=dash)
        for joint in joints
        for key, dash in [("observation.state", "solid"), ("action", "dashed")]
    ]
    cursor = hv.DynamicMap(pn.bind(lambda frame: hv.VLine(frame), slider))
    return (hv.Overlay(curves) * cursor).opts(width=900, height=220)


pn.bind(show, slider, watch=True)
show(0)
pn.Column(pn.Row(*panes), slider, plot(range(7)), plot(range(7, 14))).servable()
