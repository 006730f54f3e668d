"""The embedded model. Importing this package imports no runtime."""

from fixvote.models.embedded.model import EmbeddedModel

__all__ = ["EmbeddedModel"]
