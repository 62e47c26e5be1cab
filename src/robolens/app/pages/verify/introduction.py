"""What the view shows until it has a recording."""

from robolens.app.components import markup
from robolens.datasets.dataset import Dataset
from robolens.display import command_line

REFUSALS = {
    "raw": "This is a raw recording. Open the dataset that was converted from it, and give this folder here.",
    "pack": "This is a training pack, which has no recording to compare with. Overview lists its findings.",
}
_PURPOSE = "Give the recording that this dataset was converted from. A mismatch opens at its first frame."
_COMPARED = [
    ("Episodes", "A take that was skipped, doubled or put out of order"),
    ("Frames", "An episode with more or fewer rows than its take"),
    ("State, action", "An action that isn't shifted, swapped joints, other units"),
    ("Task", "Another text than the take's prompt"),
    ("Pictures", "Swapped cameras or colours, a flipped picture, a late video"),
]
_LAYOUT = """\
0001/metadata.json                the frames and the prompt
0001/lowdim/head/0000000000.npz   the joints, a file a frame
0001/rgb/CAMERA/0000000000.jpg    each camera's pictures
0002/…"""


def introduction(dataset: Dataset, link: str = "") -> str:
    """What is compared, and what a recording looks like. `link` is markup to follow the first line."""
    if dataset.format in REFUSALS:
        return markup.muted(REFUSALS[dataset.format])
    command = command_line(["robolens", "verify", str(dataset.root), "--raw-dir", "RAW"])
    compared = markup.table(["Check", "Finds"], _COMPARED)
    return (
        f'<p><span class="muted">{_PURPOSE}</span> {link}</p><div class="beside">'
        f"<section>{markup.heading('What is compared')}{compared}</section>"
        f"<section>{markup.heading('What a recording holds')}<pre>{_LAYOUT}</pre>"
        f"{markup.heading('The same from a terminal')}{markup.command(command)}</section></div>"
    )
