"""Finding keys and passwords in text, and hiding them."""

from fixvote.support.secrets.masking import MASK, Secrets, mask_secrets
from fixvote.support.secrets.shapes import could_be_secret
from fixvote.support.secrets.variables import is_service_key

__all__ = ["MASK", "Secrets", "could_be_secret", "is_service_key", "mask_secrets"]
