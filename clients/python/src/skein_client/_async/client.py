"""The client's methods. The build makes _sync from _async, so edit only the latter."""

import base64
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Literal, Self, Unpack, cast

import httpx

from .. import types
from .._wire import route
from ..types import Thread
from .connection import Connection


class AsyncSkein:
    """A client of a node, or of a cluster's nodes, which it tries in turn.

    A request that fails for a passing reason is sent again for retry_for seconds, and its work is done once.
    Pass http to set a certificate authority or a proxy; closing that client is then up to you.
    """

    def __init__(self, url: str | Sequence[str], key: str, *, retry_for: float = 30, http: httpx.AsyncClient | None = None) -> None:
        self._connection = Connection(url, key, retry_for, http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections. Threads carry on."""
        await self._connection.aclose()

    async def submit(self, goal: str, **options: Unpack[types.GoalOptions]) -> Thread:
        """Start a thread, and return it once it is on disk."""
        return await self._post(route("threads"), {"goal": goal, **options})

    async def run(self, goal: str, **options: Unpack[types.GoalOptions]) -> Thread:
        """Start a thread, and return it once it has ended, waits or is suspended. Its status says which."""
        thread: Thread = await self._connection.request("POST", route("threads"), {"goal": goal, **options}, {"wait": True})
        return thread if _settled(thread) else await self.wait(thread["id"])

    async def wait(self, thread_id: str) -> Thread:
        """Return a thread once it has ended, waits or is suspended, however long that takes."""
        while True:
            thread: Thread = await self._connection.request("GET", route("threads", thread_id), query={"wait": True})
            if _settled(thread):
                return thread

    async def thread(self, thread_id: str) -> Thread:
        """Return a thread as it is now."""
        return cast(Thread, await self._connection.request("GET", route("threads", thread_id)))

    async def threads(self, **filters: Unpack[types.Filter]) -> AsyncGenerator[Thread, None]:
        """Yield every thread that matches, newest first. The limit is the size of a page."""
        while True:
            page: types.ThreadPage = await self._connection.request("GET", route("threads"), query=filters)
            for thread in page["threads"]:
                yield thread
            if not (cursor := page.get("cursor")):
                return
            filters["cursor"] = cursor

    async def messages(self, thread_id: str, *, after: str | None = None, calls: bool = False) -> types.MessagePage:
        """Return the whole conversation. A stream goes on from its last_event_id."""
        messages: list[types.Message] = []
        while True:
            query = {"after": after, "calls": calls}
            page: types.MessagePage = await self._connection.request("GET", route("threads", thread_id, "messages"), query=query)
            messages += page["messages"]
            if not page["more"]:
                return {**page, "messages": messages}
            after = page["last_event_id"]

    def stream(self, thread_id: str, *, after: str | None = None, follow: bool = False) -> AsyncGenerator[types.StreamEvent, None]:
        """Yield a thread's events, from its goal or after an event's id, until it settles. With follow, there is no end.

        If the connection breaks, the stream goes on from where it was.
        """
        return self._connection.stream(route("threads", thread_id, "stream"), after, follow)

    async def send(self, thread_id: str, text: str, *, attachments: Sequence[types.Attachment] = (), key: str = "") -> Thread:
        """Steer a thread, answer its question, or follow up on its answer."""
        return await self.signal(thread_id, signal="inject", text=text, attachments=list(attachments), key=key)

    async def signal(self, thread_id: str, **signal: Unpack[types.Signal]) -> Thread:
        """Send a signal, such as stop or retry."""
        return await self._post(route("threads", thread_id, "signals"), signal)

    async def fork(self, thread_id: str, **fork: Unpack[types.Fork]) -> Thread:
        """Start a new thread from a point in this one."""
        return await self._post(route("threads", thread_id, "forks"), fork)

    async def score(self, thread_id: str, value: float, **options: Unpack[types.ScoreOptions]) -> Thread:
        """Score the latest answer, from 0 (wrong) to 1 (right)."""
        return await self._post(route("threads", thread_id, "scores"), {"value": value, **options})

    async def approvals(self, **filters: Unpack[types.ApprovalFilter]) -> AsyncGenerator[types.Approval, None]:
        """Yield every call that waits for a decision. The limit is the size of a page."""
        while True:
            page: types.ApprovalPage = await self._connection.request("GET", route("approvals"), query=filters)
            for approval in page["approvals"]:
                yield approval
            if not (cursor := page.get("cursor")):
                return
            filters["cursor"] = cursor

    async def approve(self, approval_id: str, **options: Unpack[types.DecisionOptions]) -> Thread:
        """Let a call run. It needs an approver's key."""
        return await self._post(route("approvals", approval_id), {**options, "approve": True})

    async def deny(self, approval_id: str, **options: Unpack[types.DecisionOptions]) -> Thread:
        """Refuse a call. The model is told the reason."""
        return await self._post(route("approvals", approval_id), {**options, "approve": False})

    async def create_token(self, owner: str, **options: Unpack[types.TokenRequestOptions]) -> types.Token:
        """Make a short-lived key that reaches only one end user's threads."""
        return cast(types.Token, await self._connection.request("POST", route("tokens"), {"owner": owner, **options}))

    async def attachment(self, thread_id: str, file_hash: str) -> bytes:
        """Return the bytes of one of a thread's files."""
        file: types.Attachment = await self._connection.request("GET", route("threads", thread_id, "attachments", file_hash))
        return base64.b64decode(file["data"])

    async def request(
        self, method: Literal["GET", "POST", "DELETE"], path: str, body: object = None, query: Mapping[str, object] | None = None
    ) -> Any:  # noqa: ANN401 (the reply depends on the path)
        """Call any route, such as /v1/stats. Only a GET is sent again when the first try may have arrived."""
        return await self._connection.request(method, "/" + path.lstrip("/"), body, query, repeatable=method == "GET")

    async def _post(self, path: str, body: Mapping[str, object]) -> Thread:
        return cast(Thread, await self._connection.request("POST", path, body))


def _settled(thread: Thread) -> bool:
    return thread["status"] not in ("created", "running")
