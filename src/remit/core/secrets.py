"""A secret's value is replaced by a reference on its way into the journal, and put back only in the gate."""

import copy
import html
import json
import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from pydantic import BaseModel

from remit.core.errors import UsageError
from remit.core.events import Event, content_fields
from remit.core.messages import Media
from remit.core.values import Json, map_strings

E = TypeVar("E", bound=Event)
REFERENCE = re.compile(r"\{\{secret:(\w+)\}\}")
_SHORTEST = 6
_STRUCTURE = frozenset({"type", "role", "origin", "provider"})


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            if not re.fullmatch(r"\w+", name):
                raise UsageError(f'secrets: the name "{name}" may hold only letters, digits and "_".')
            if not isinstance(value, str) or len(value) < _SHORTEST:
                raise UsageError(
                    f'secrets: "{name}" must be a string of at least {_SHORTEST} characters, '
                    "or it cannot be told from ordinary text."
                )
        self._values = dict(values)
        self._references: dict[str, str] = {}
        self._hide({value: f"{{{{secret:{name}}}}}" for name, value in values.items()})

    def also_hiding(self, references: Mapping[str, str]) -> "Secrets":
        """A copy that replaces these values too, if they are long enough to be told from ordinary text."""
        new = {k: v for k, v in references.items() if len(k) >= _SHORTEST and k not in self._references}
        if not new:
            return self
        wider = copy.copy(self)
        wider._hide(new)
        return wider

    def _hide(self, references: Mapping[str, str]) -> None:
        self._references = self._references | {
            form: reference
            for value, reference in references.items()
            for form in (
                html.escape(value),
                json.dumps(value)[1:-1],
                repr(value)[1:-1],
                " ".join(value.split()) or value,
                value,
            )
        }
        # References come first, so that redacting twice changes nothing.
        self._forms = sorted(self._references, key=len, reverse=True)
        patterns = [
            *map(re.escape, self._references.values()),
            *(f"{_in_any_address(f)}()" for f in self._forms),
        ]
        self._pattern = re.compile("|".join(patterns))

    def joined_with(self, other: "Secrets") -> "Secrets":
        for name, value in other._values.items():
            if self._values.get(name, value) != value:
                raise UsageError(f'secrets: two agents have different values for "{name}". Rename one.')
        return Secrets(self._values | other._values)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def redact(self, value: Json) -> Json:
        if not self._references:
            return value
        if isinstance(value, Media):
            return value
        if isinstance(value, BaseModel):
            return value.model_copy(update={k: self.redact(v) for k, v in value if k not in _STRUCTURE})
        if isinstance(value, tuple | list):
            return type(value)(map(self.redact, value))
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, int):
            return self._references.get(str(value), value)
        return self._pattern.sub(self._reference, value) if isinstance(value, str) else value

    def redact_event(self, event: E) -> E:
        if not self._references:
            return event
        content = {name: self.redact(getattr(event, name)) for name in content_fields(event)}
        return event.model_copy(update=content)  # type: ignore[return-value]

    def reveal(self, value: Json, names: Collection[str]) -> Json:
        """Put back the named secrets. Any other reference stays a reference."""
        if not names:
            return value

        def lookup(match: re.Match[str]) -> str:
            return self._values[match[1]] if match[1] in names else match[0]

        return map_strings(value, lambda text: REFERENCE.sub(lookup, text))

    def _reference(self, match: re.Match[str]) -> str:
        return self._references[self._forms[match.lastindex - 1]] if match.lastindex else match[0]


def _in_any_address(text: str) -> str:
    """A pattern for it. Browsers and libraries all differ over which characters of an address they escape."""
    return re.sub(
        "(?s)[^A-Za-z0-9]",
        lambda c: (
            f"(?:(?i:{''.join(f'%{byte:02x}' for byte in c[0].encode(errors='replace'))})|{re.escape(c[0])}"
            + ("|[+])" if c[0] == " " else ")")
        ),
        text,
    )
