"""The embedded model. Importing this package does not import torch."""

from fixvote.models.local.model import LocalModel

__all__ = ["LocalModel"]
