"""The scheduler's log, a JSON object a line on standard error, and how a bug is described."""

import sys
import traceback
from datetime import UTC, datetime
from json import dumps
from pathlib import Path
from typing import Literal

Level = Literal["info", "warning", "error"]


def emit(event: str, level: Level = "info", **fields: object) -> None:
    record = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    # One write, so that the lines of two processes do not mix.
    sys.stderr.write(dumps(record, default=lambda time: time.isoformat(timespec="milliseconds")) + "\n")
    sys.stderr.flush()


def describe(error: Exception) -> str:
    """Its kind and place. Its message could quote a statement or a secret."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
