"""Decoders that misbehave on cue. They stand here because a child process must be able to import them."""

import faulthandler
import time

from robolens.checks.pictures import analyze_video
from robolens.checks.videos import inspect_with_ffmpeg
from robolens.video.isolation import report_progress


def plod(seconds):
    for _ in range(10 * seconds):
        time.sleep(0.1)
        report_progress()
    return seconds


def inspect_badly(file, *rest):
    """Crashes on episode 1 and hangs on episode 2."""
    if file.episodes == (1,):
        faulthandler._sigsegv()
    if file.episodes == (2,):
        time.sleep(600)
    return inspect_with_ffmpeg(file, *rest)


def analyze_badly(episode, *rest):
    """Crashes on episode 3."""
    if episode == 3:
        faulthandler._sigsegv()
    return analyze_video(episode, *rest)
