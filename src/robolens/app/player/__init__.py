"""Cameras beside curves, at the speed of video. `protocol.py` says what Python and the browser exchange."""

from robolens.app.player.clip import Band, Camera, Clip, Curve, Plot
from robolens.app.player.player import Player

__all__ = ["Band", "Camera", "Clip", "Curve", "Player", "Plot"]
