"""Models that a service runs: OpenAI, Anthropic, Ollama and those that speak their formats."""
