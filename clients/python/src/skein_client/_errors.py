"""The error that a failed request raises."""

import httpx

from .types import ErrorCode


class SkeinError(Exception):
    """A refusal by the node, or the code "unavailable" if no node answered."""

    def __init__(self, code: ErrorCode, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(code, message, status, retry_after)
        self.code = code
        self.message = message
        self.status = status
        """The HTTP status, or None if there was no reply."""
        self.retry_after = retry_after
        """How many seconds the node asks the caller to wait."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def refusal(response: httpx.Response) -> SkeinError:
    """Return the error for a reply that is not the one asked for. It may be a proxy's, or another program's."""
    status, header = response.status_code, response.headers.get("Retry-After", "")
    retry_after = int(header) if header.isdecimal() else 0
    try:
        error = response.json()["error"]
        return SkeinError(error["code"], error["message"], status, retry_after)
    except (ValueError, LookupError, TypeError):
        message = f"the reply from {response.url.netloc.decode()}, with the status {status}, is not skein's; check the URL and any proxy"
        return SkeinError("unavailable" if status == 429 or status >= 500 else "invalid", message, status, retry_after)
