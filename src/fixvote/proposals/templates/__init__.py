"""Small edits that often fix a bug, made on the syntax tree with no model."""

from fixvote.proposals.templates.proposer import TemplateProposer
from fixvote.proposals.templates.ranking import History

__all__ = ["History", "TemplateProposer"]
