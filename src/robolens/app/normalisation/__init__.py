"""The Normalisation view: what the network will see, and the trainer's files."""

from robolens.app.normalisation.view import NormalisationView

__all__ = ["NormalisationView"]
