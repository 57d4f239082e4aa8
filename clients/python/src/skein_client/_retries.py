"""When to send a request again."""

import random
import time

from ._errors import SkeinError

FIRST_PAUSE = 0.2
LONGEST_PAUSE = 5.0


class Retries:
    """Spaces out the tries of one request, for a number of seconds from its first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._pause = FIRST_PAUSE

    def pause_after(self, error: SkeinError) -> float:
        """Return how long to wait before the next try, or raise the error if there should be none."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        pause = error.retry_after + random.uniform(self._pause / 2, self._pause)
        if error.code not in ("busy", "unavailable", "over_limit") or time.monotonic() + pause > self._deadline:
            raise error
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        return pause
