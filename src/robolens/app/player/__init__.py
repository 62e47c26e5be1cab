"""The player: cameras above curves, in real time. `protocol.py` describes its messages to the browser."""

from robolens.app.player.clip import Band, Camera, Clip, Curve, Plot, Region
from robolens.app.player.player import Player

__all__ = ["Band", "Camera", "Clip", "Curve", "Player", "Plot", "Region"]
