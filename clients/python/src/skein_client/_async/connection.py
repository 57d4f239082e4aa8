"""Requests and streams that outlast a node's restart. The build makes _sync from _async, so edit only the latter."""

import asyncio
import re
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

import httpx

from .._errors import SkeinError, refusal
from .._retries import Retries
from .._wire import EventParser, parameters
from ..types import StreamEvent

# A node answers a wait, or writes to a quiet stream, well within the time-out. So a longer silence is a dead connection.
WAIT = "25s"
TIMEOUT = httpx.Timeout(60, connect=10)
CONNECTION_ERRORS = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError, httpx.ProxyError)


class Connection:
    def __init__(self, url: str | Sequence[str], key: str, retry_for: float, http: httpx.AsyncClient | None) -> None:
        self._urls = [each.strip().rstrip("/").removesuffix("/v1") for each in ([url] if isinstance(url, str) else url)]
        if not self._urls or not all(re.match(r"https?://[^/]", each, re.IGNORECASE) for each in self._urls):
            raise ValueError("give a node's URL, such as http://127.0.0.1:8722")
        if not re.fullmatch(r"[!-~]+", key.strip()):
            raise ValueError('that is not a key or a token; "skein keys create" makes a key')
        self._url = self._urls[0]
        self._headers = {"Authorization": f"Bearer {key.strip()}"}
        self._retry_for = retry_for
        # Each open stream or wait holds a connection, and httpx's default of 100 would stall other requests behind them.
        self._http = http or httpx.AsyncClient(limits=httpx.Limits(max_connections=None, max_keepalive_connections=20))
        self._owns_http = http is None

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def request(
        self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None, *, repeatable: bool = True
    ) -> Any:  # noqa: ANN401 (JSON, which each caller gives its type)
        headers = self._headers | {"Idempotency-Key": uuid.uuid4().hex}
        if query and query.get("wait"):
            headers["Skein-Timeout"] = WAIT
        retries, timeout = Retries(self._retry_for), TIMEOUT if repeatable else httpx.Timeout(None, connect=TIMEOUT.connect)
        while True:
            url = self._url
            try:
                response = await self._http.request(
                    method, url + path, json=body, params=parameters(query) if query else None, headers=headers, timeout=timeout
                )
                if response.is_success and response.headers.get("Content-Type", "").startswith("application/json"):
                    return response.json()
                error = refusal(response)
            except CONNECTION_ERRORS as cause:
                error = SkeinError("unavailable", f"no reply from {url}: {cause!r}")
            if not repeatable and error.status != 429:
                raise error
            await self._pause(retries, url, error)

    async def stream(self, path: str, after: str | None, follow: bool) -> AsyncGenerator[StreamEvent, None]:
        retries = Retries(self._retry_for)
        while True:
            url, query = self._url, parameters({"after": after, "follow": follow})
            try:
                async with self._http.stream("GET", url + path, params=query, headers=self._headers, timeout=TIMEOUT) as response:
                    if response.status_code == 204:
                        return
                    if response.is_success and response.headers.get("Content-Type", "").startswith("text/event-stream"):
                        retries, parser = Retries(self._retry_for), EventParser()
                        async for chunk in response.aiter_bytes():
                            for event in parser.feed(chunk):
                                after = event["id"]
                                yield event
                                if event["type"] == "settled" and not follow:
                                    return
                        error = SkeinError("unavailable", f"{url} closed the stream")
                    else:
                        await response.aread()
                        error = refusal(response)
            except CONNECTION_ERRORS as cause:
                error = SkeinError("unavailable", f"no reply from {url}: {cause!r}")
            await self._pause(retries, url, error)

    async def _pause(self, retries: Retries, url: str, error: SkeinError) -> None:
        if error.code == "unavailable":
            self._url = self._urls[(self._urls.index(url) + 1) % len(self._urls)]
        await asyncio.sleep(retries.pause_after(error))
