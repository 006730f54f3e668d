"""The embedded model. Importing this package does not import torch."""

from fixvote.models.embedded.model import EmbeddedModel

__all__ = ["EmbeddedModel"]
