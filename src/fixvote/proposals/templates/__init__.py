"""Small edits that often fix a bug, made on the syntax tree with no model."""

from fixvote.proposals.templates.proposer import template_fixes
from fixvote.proposals.templates.ranking import History

__all__ = ["History", "template_fixes"]
