"""The client of skein's HTTP API. Requests and replies are plain dictionaries, whose types are in skein_client.types."""

from ._async.client import AsyncSkein
from ._attachments import attach
from ._errors import SkeinError
from ._sync.client import Skein

__all__ = ["AsyncSkein", "Skein", "SkeinError", "attach"]
