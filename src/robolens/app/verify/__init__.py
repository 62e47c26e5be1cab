"""The open dataset beside the raw recording that it was converted from."""

from robolens.app.verify.view import VerifyView

__all__ = ["VerifyView"]
