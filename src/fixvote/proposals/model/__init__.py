"""What a language model proposes, and what it thinks of the proposals of others."""
