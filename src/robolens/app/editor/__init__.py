"""The embodiment editor."""

from robolens.app.editor.view import EmbodimentEditor

__all__ = ["EmbodimentEditor"]
