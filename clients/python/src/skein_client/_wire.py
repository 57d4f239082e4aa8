"""Paths, queries and server-sent events, with no I/O."""

import json
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from ._errors import SkeinError
from .types import StreamEvent


def route(*segments: str) -> str:
    """Return a path in which each id stays one segment."""
    for segment in segments:
        if segment in ("", ".", ".."):
            raise SkeinError("invalid", f"{segment!r} is not an id")
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)


def parameters(query: Mapping[str, object]) -> dict[str, list[str]]:
    """Return a query as the API reads it, with a map such as labels as labels=KEY=VALUE."""

    def texts(value: object) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{key}={item}" for key, item in value.items()]
        return [str(value).lower() if isinstance(value, bool) else str(value)]

    return {name: texts(value) for name, value in query.items() if value is not None}


class EventParser:
    """Reads one connection's events. The node writes each as one line of JSON, which repeats its id and its type."""

    def __init__(self) -> None:
        self._line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        # httpx's iter_lines would also split at characters that a reply may hold, such as U+2028.
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            if line.startswith(b"data:"):
                yield json.loads(line.removeprefix(b"data:"))
        self._line += rest
