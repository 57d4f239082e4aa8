"""Files for a goal or a message."""

import base64
from os import PathLike
from pathlib import Path

from .types import Attachment


def attach(file: str | PathLike[str] | bytes, name: str = "") -> Attachment:
    """Make an attachment of an image or a PDF, given its path or its bytes. The node reads the type from the data."""
    if not isinstance(file, bytes):
        name, file = name or Path(file).name, Path(file).read_bytes()
    return {"name": name, "data": base64.b64encode(file).decode()}
