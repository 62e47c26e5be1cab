"""Notes, kept in the user's data folder so that uploading a dataset publishes none.

A line of verdicts names its note by a random id. The note therefore follows the verdict wherever the dataset
is moved or copied, and only its author can read it.
"""

import json
import os
import re
from pathlib import Path

from robolens.errors import RobolensError
from robolens.files import data_folder, read_json, write_atomic
from robolens.formats.opening import detect_format
from robolens.verdicts.records import new_id, parse_line, parse_record, read_lines, without_note

# One stray HDF5 file or bag makes a home folder a recording, but not all that lies deep beneath it.
_LOOSE_DEPTH = 2
_VERSION = 1


def notes_folder() -> Path:
    """Where this user's notes are kept."""
    return data_folder() / "notes"


def lies_in_dataset(path: Path) -> bool:
    """Whether uploading some dataset's folder would publish `path`."""
    link_and_target = (Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path)))
    return any(
        (format := detect_format(folder)) and (format.owns_folder or depth < _LOOSE_DEPTH)
        for each in link_and_target
        for depth, folder in enumerate(each.parents)
    )


def store_note(text: str) -> str:
    """Write a note, and return its id. An empty one removes the user's earlier note."""
    folder, id = require_notes_folder(), new_id()
    content = json.dumps({"version": _VERSION, "note": text})
    write_atomic(folder / f"{id}.json", content, way_out="Set ROBOLENS_DATA to a folder that you can write.")
    return id


def read_note(id: str) -> str | None:
    """The text of a note; None if it is someone else's."""
    path = notes_folder() / f"{id}.json"
    if not re.fullmatch("[0-9a-f]{16}", id) or not os.path.exists(path):  # noqa: PTH110 - never raises
        return None
    try:
        stored = read_json(path)
    except RobolensError:
        stored = None
    if isinstance(stored, dict) and stored.get("version") == _VERSION and isinstance(stored.get("note"), str):
        return str(stored["note"])
    return f"(The note in {path} is damaged, or from a newer robolens.)"


def move_notes_out(path: Path) -> Path | None:
    """Move the notes in the file of verdicts `path` to the data folder, and return the file's backup.

    The caller holds the lock of the file's folder.
    """
    require_notes_folder()  # where the backup goes too, which has the notes
    lines, noted = [], set()
    ids: dict[str, str] = {}
    for text in read_lines(path):
        fields = parse_line(text, path)
        if record := parse_record(fields):
            note, digest = record.mark.note, record.identity.digest
            if note or (record.has_note and digest in noted):
                noted.add(digest)
                ids[note] = fields["note_id"] = ids.get(note) or store_note(note)
                del fields["note"]
                text = json.dumps(fields)
        else:
            text = without_note(text)
        lines.append(text.lstrip("\ufeff"))
    return write_atomic(path, "\n".join(lines), way_out="Ask someone who can write it to run this.").get(path)


def require_notes_folder() -> Path:
    """Make the folder of notes, or raise if notes cannot be kept privately there."""
    folder = notes_folder()
    if lies_in_dataset(folder):
        raise RobolensError(
            f"Notes would go to {folder}, which is inside a dataset and would be uploaded with it. "
            "Set ROBOLENS_DATA to a folder outside."
        )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise RobolensError(
            f"The note was not saved: {folder} cannot be made ({error.strerror}). "
            "Set ROBOLENS_DATA to a folder that you can write."
        ) from error
    return folder
