"""The lake's key, which makes its digests its own. It is in no snapshot, and no reader needs it."""

import hmac
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harvester.errors import HarvesterError
from harvester.lake.manifest import manifest_path
from harvester.lake.store import Folder, Store
from harvester.lake.transaction import CommitConflict, Transaction

VARIABLE = "HARVESTER_KEY"
_PATH = "state/key"
_WINNERS_SECONDS = 60  # for its commit


@dataclass(frozen=True, slots=True)
class Key:
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)

    @property
    def id(self) -> int:
        """16 bits that tell keys apart, and may be stored."""
        return int(self.mark("id")[:4], 16)

    def mark(self, text: str) -> str:
        """64 bits, in hex, that say nothing of the text to anyone who lacks the key."""
        return hmac.digest(self.secret.encode(), text.encode(errors="replace"), "sha256")[:8].hex()


def find_key(store: Store) -> Key | None:
    """The variable's, or else the file's. None if there is neither."""
    if given := _from_variable():
        return Key(given)
    try:
        content = store.read(_PATH)
    except HarvesterError as error:
        if not isinstance(error.__cause__, PermissionError):
            raise
        raise HarvesterError(
            f"{error.cause} Its key, {store.locate(_PATH)}, is open only to the user who made it.",
            f"Run as that user, or give the key in {VARIABLE}.",
        ) from error
    if content is not None and not content.strip():
        raise HarvesterError(
            f"The key {store.locate(_PATH)} is empty.",
            "Restore it from a backup, or delete it to get a new one.",
        )
    return None if content is None else Key(content.decode(errors="replace").strip())


@contextmanager
def storing(key: Key, txn: Transaction) -> Iterator[None]:
    """Around a commit. The key goes in first, so that no kill leaves a snapshot whose key never existed."""
    store = txn.store
    if _from_variable():
        yield
        return
    owner = _PrivateFolder(store.location) if isinstance(store, Folder) else store
    content = f"{key.secret}\n".encode()
    manifest = manifest_path(txn.base.snapshot_id + 1 if txn.base else 1)
    if find_key(store) == key:
        yield
        with suppress(
            HarvesterError
        ):  # the harvest that made it may have failed meanwhile, and taken it back
            if store.read(_PATH) is None:
                owner.create(_PATH, content)
        return
    try:
        if not owner.create(_PATH, content):
            # Starting again before the winner's snapshot is there would only lose once more.
            deadline = time.monotonic() + _WINNERS_SECONDS
            while store.read(manifest) is None and store.read(_PATH) and time.monotonic() < deadline:
                time.sleep(0.2)
            raise CommitConflict(
                "Another harvest gave the lake its key first.", "Run again. Nothing was lost."
            )
        yield
    except CommitConflict:
        raise
    except BaseException:
        with suppress(HarvesterError):
            if store.never_got(manifest) and store.read(_PATH) == content:
                store.delete([_PATH])
            store.abandon()
            owner.abandon()
        raise


def _from_variable() -> str:
    # Bytes that are not UTF-8 are read as they would be from the file.
    return os.environb.get(VARIABLE.encode(), b"").decode(errors="replace").strip()


class _PrivateFolder(Folder):
    """Its files are closed to other users before anything is written to them."""

    @contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[tuple[Path, Path]]:
        with super()._draft(path, b"") as (draft, target), draft.open("wb", buffering=0) as file:
            draft.chmod(0o600)
            file.write(content)
            os.fsync(file)
            yield draft, target
