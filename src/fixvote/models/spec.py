"""Reading a model's spec, such as "openai:NAME"."""

from dataclasses import dataclass
from typing import Literal, cast

Kind = Literal["local", "openai", "anthropic", "ollama", "none"]


@dataclass(frozen=True)
class Spec:
    kind: Kind
    name: str | None = None  # None is the default embedded model

    @property
    def is_service(self) -> bool:
        return self.kind not in ("local", "none")


def parse_spec(text: str) -> Spec:
    if text == "none":
        return Spec("none")
    kind, _, name = text.partition(":")
    if kind not in ("local", "openai", "anthropic", "ollama") or not name.strip():
        raise ValueError(
            f"must be local:HUB_ID_OR_FOLDER, openai:NAME, anthropic:NAME, ollama:NAME or none, not {text}"
        )
    return Spec(cast(Kind, kind), name)
