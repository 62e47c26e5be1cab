"""Rewords advice that names a command's flag, so that it names the page's control."""

import re

_CAMERAS = "untick the cameras"
_VERIFY = {"array": "Array", "action-shift": "Action shift", "atol": "Tolerance"}
_SIDE_BAR = {"state-key": "State key", "action-key": "Action key", "horizon": "Horizon"}
_NORMALISATION = {"output-dir": "Folder", "exclude": "Exclude names with", "delta-mask": "Delta mask"}
_CONTROLS = _VERIFY | _SIDE_BAR | _NORMALISATION
_PHRASES = {
    r"with another --fps or --use, give those": "with another frame rate or other arrays, choose those",
    r"with --use, and another rate with --fps": "and another rate in the side bar",
    r"with --fps(, or to `open_dataset` as `fps`)?": "in the side bar",
    r"with --use( \w+=[\w,]+)?": "in the side bar",
    r"give --use action=[A-Z,]+": "use the side bar",
    r"export each split by itself, as with --episodes \w+": "filter Review by the split and drop them",
    r"give --no-videos": _CAMERAS,
    r" \(--camera[^)]*\)": "",
    r"give --no-check-videos": "set “Pictures a video” to 0",
    r"with --camera RAW=KEY": "in “Cameras”, as RAW=KEY",
    r"give --allow-partial": "tick “Leave out what cannot be read”",
    r"Give --all to take it anyway, or clear": "Clear",
    r"`--kept`": "“Episodes: Kept”",
    r"or train without --relative": "or choose “Actions: Absolute”",
    r"With no tag, (?=relative_stats)": "With absolute actions, ",
    r"Leave out --embodiment-tag": "Choose another “Embodiment”",
    r"name an embodiment tag, a config file or a saved embodiment": "choose “Actions: Relative”",
    r", or give your own names with --keys": "",
    r"Name them in --keys": "Add them on the Embodiment page",
    r"(?<!robolens )with --embodiment( FILE)?": "on the Embodiment page",
    r"(name another(?: file)?) with --review": r"start the explorer with another --review file",
    r"Give (--memory \w+ or more), or leave .*? --episodes": r"Start the explorer with \1",
    r"give --(?:(?:rename|drop)-\w+|resample) .*": "add the edit that mends it on the Export page.",
    r"(?:give|export with) --resample(?=[.:])": "export with an “Even clock”",
    r"or name an --embodiment that has them": "or choose an “Embodiment” that has them",
    rf"give --({'|'.join(_CONTROLS)}) (\d+)": r"set --\1 to \2",
    rf"give --({'|'.join(_CONTROLS)})": r"set --\1",
}
_FLAG = re.compile(rf"(?<= )--({'|'.join(_CONTROLS)})(?![\w-])")


def in_page_terms(text: str) -> str:
    """`text` with its advice reworded. Commands in backticks stay as they are."""
    if "--" not in text and " tag" not in text:
        return text
    parts = re.split(r"(`robolens [^`]*`)", text)
    parts[::2] = map(_reword, parts[::2])
    return "".join(parts)


def _reword(text: str) -> str:
    for phrase, words in _PHRASES.items():
        text = re.sub(phrase, words, text)
        text = re.sub(phrase[0].upper() + phrase[1:], words[:1].upper() + words[1:], text)
    return _FLAG.sub(lambda flag: f"“{_CONTROLS[flag[1]]}”", text)
