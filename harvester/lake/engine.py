"""DuckDB connections, each with a private folder to spill into."""

import fcntl
import os
import re
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

import duckdb

from harvester.errors import HarvesterError

DEFAULT_MEMORY_LIMIT = "700MB"
_PREFIX = "harvester-scratch-"
_LOCK = "lock"
_THREAD_BYTES = 170_000_000
_ROWS_FOR_THREADS = 20_000


class Engine:
    def __init__(self, memory_limit: str | None = None, rows: int = 0) -> None:
        """`rows` are those of the lake."""
        memory_limit = memory_limit or DEFAULT_MEMORY_LIMIT
        self.folder = _new_folder()
        self._remove = weakref.finalize(self, _release, self.folder, _claim(self.folder), os.getpid())
        self.db = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "memory_limit": memory_limit,
                "temp_directory": str(self.folder / "spill"),
                "threads": 1,
            }
        )
        self.db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
        # DuckDB underestimates the sides of an ASOF join, and would then run it as a nested loop.
        self.db.execute("SET GLOBAL asof_loop_join_threshold = 0")
        # A checkpoint compresses the working tables, which is worth its time only when they are large.
        self.db.execute("SET checkpoint_threshold = '200MB'")
        # Each thread needs room of its own, so on a large machine all of them would not fit in the limit.
        self._most_threads = max(_bytes(memory_limit) // _THREAD_BYTES, 1)
        self._rows = 0
        self.expect(rows)

    def expect(self, rows: int) -> None:
        """Use more threads than one once there are many rows. On few, they only add to each query's cost."""
        if self._rows < _ROWS_FOR_THREADS <= self._rows + rows:
            self.db.execute("RESET threads")
            self.db.execute(f"SET threads = least(current_setting('threads'), {self._most_threads})")
        self._rows += rows

    def close(self) -> None:
        with suppress(duckdb.Error):
            self.db.interrupt()  # or closing would wait for a query whose rows nobody will read
        self.db.close()
        self._remove()


def explain_failure(error: BaseException | None) -> HarvesterError | None:
    """What to tell the user, if DuckDB or the machine ran out of something."""
    if not isinstance(error, Exception) or isinstance(error, HarvesterError):
        return None
    # It goes by the text, since Arrow passes DuckDB's errors on as its own, and may fail again in closing.
    while error:
        text = str(error) if isinstance(error, duckdb.Error | OSError | MemoryError) else ""
        if any(sign in text for sign in ("No space left", "File too large", "quota exceeded")):
            return HarvesterError(
                f"There is no space left on the disk for working files in {tempfile.gettempdir()}.",
                "Free some, or set TMPDIR to another folder, and run again. The last snapshot is whole.",
            )
        if text.startswith("Out of Memory Error"):
            return HarvesterError(
                "DuckDB ran out of memory.", "Raise `memory_limit` in the configuration. Nothing was lost."
            )
        error = error.__context__
    return None


def _bytes(size: str) -> int:
    """Near enough, for a size such as 700MB or 1.5 GiB."""
    number, unit = re.split(r"(?=[MGT])", size.upper())
    return int(float(number) * {"M": 1e6, "G": 1e9, "T": 1e12}[unit[0]])


def _new_folder() -> Path:
    try:
        _sweep(Path(tempfile.gettempdir()))
        return Path(tempfile.mkdtemp(prefix=_PREFIX))
    except OSError as error:
        raise HarvesterError(
            f"Cannot make a folder for working files: {error.strerror}.",
            "Free some disk space, or set TMPDIR to a folder that can be written.",
        ) from error


def _claim(folder: Path) -> int:
    # It takes its name only once it is held, or a sweep could get in between.
    lock = os.open(folder / "claim", os.O_CREAT | os.O_WRONLY, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX)
    (folder / "claim").rename(folder / _LOCK)
    return lock


def _release(folder: Path, lock: int, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker inherits this finalizer
        shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)


def _sweep(temporary: Path) -> None:
    """Remove the folders of processes that were killed: their locks are free."""
    for path in temporary.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError), path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path.parent)
