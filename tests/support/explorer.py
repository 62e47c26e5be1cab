"""A dataset for the explorer's tests, and ways to read a view without a browser."""

import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import panel as pn

from robolens.app.components.clickable import ClickableHTML
from tests.support.datasets import CAMERA, arm_episodes, write_dataset

JOINTS = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
STATE = "observation.state"
IDS = [id for id in range(18) if id not in (1, 7)]
SPIKE = {"episode": 11, "frame": 23, "dimension": 1, "value": 9.0}
MARKUP = '<img src=x onerror="document.title=1"><b>$$x$$'


def spiked_episodes():
    """Sixteen episodes with gaps in their ids, one spike, and two more features that could be the action."""
    episodes = dict(zip(IDS, arm_episodes([40 + id for id in IDS], joints=7).values(), strict=True))
    episodes[SPIKE["episode"]][STATE][SPIKE["frame"], SPIKE["dimension"]] = SPIKE["value"]
    for columns in episodes.values():
        columns["leader"] = columns["action"] + np.float32(0.25)
        columns["effort"] = columns["action"][:, :2].copy()
    return episodes


def write_spiked(root, cameras=False):
    """Those episodes, with a modality file that fits the tag LIBERO_PANDA and markup for a task."""
    names = dict.fromkeys((STATE, "action", "leader"), JOINTS)
    pictures = {"cameras": [CAMERA]} if cameras else {}
    write_dataset(
        root, spiked_episodes(), version="v3.0", names=names, tasks={0: MARKUP}, per_file=8, **pictures
    )
    slices = {name: {"start": at, "end": at + 1} for at, name in enumerate(JOINTS)}
    (root / "meta" / "modality.json").write_text(json.dumps({"state": slices, "action": slices}))
    return root


def record_more(root, episodes, **options):
    """As a recorder does: it adds the files of the new `episodes`, and then writes the metadata again."""
    whole = write_dataset(root.with_name(f"{root.name}_{len(episodes)}"), episodes, **options)
    for file in sorted(filter(Path.is_file, whole.rglob("*")), key=lambda each: each.parent.name == "meta"):
        target = root / file.relative_to(whole)
        if file.parent.name == "meta" or not target.exists():
            file.replace(target)


def parts(view, kind):
    """The components of that kind which are in sight."""

    def walk(component):
        if component.visible:
            if isinstance(component, kind):
                yield component
            for child in getattr(component, "objects", ()):
                yield from walk(child)

    return list(walk(pn.panel(view)))


def text_of(view):
    """All the text that a view shows, outside its widgets."""
    shown = [each.object or "" for each in parts(view, pn.pane.HTML)]
    shown += [each.content for each in parts(view, ClickableHTML)]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", " ".join(shown))).split())


def widget(view, label):
    [found] = [each for each in parts(view, pn.widgets.Widget) if each.label == label]
    return found


def click_link(view, text):
    for links in parts(view, ClickableHTML):
        words = re.escape(text)
        if match := re.search(
            rf'data-link="(\d+)">{words}<|label="{words}" data-link="(\d+)"', links.content
        ):
            return links._handle_msg(int(match[1] or match[2]))
    raise AssertionError(f"No link reads {text!r}")
