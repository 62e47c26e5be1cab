"""Sending the browser a file that was made off the event loop."""

from base64 import b64encode

from panel.custom import JSComponent

_SCRIPT = """
export function render({ model }) {
  model.on("msg:custom", ({ name, content }) => {
    const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([bytes]));
    link.download = name;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  });
}
"""


class FileDownloader(JSComponent):
    """Shows nothing. Panel's own download button would make the file on the event loop."""

    _esm = _SCRIPT

    def offer(self, name: str, content: bytes) -> None:
        """Have the browser save `content` as `name`."""
        self._send_msg({"name": name, "content": b64encode(content).decode()})
