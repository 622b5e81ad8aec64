"""A lake under a prefix in S3 or Google Cloud Storage. DuckDB reads local copies of its immutable files.

With no login, obstore would ask the machine's metadata address. That happens only if the user names it.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, PreconditionError
from obstore.store import GCSStore, S3Store

from harvester.errors import HarvesterError
from harvester.lake.store import Store, digest_of

_ADDRESS = re.compile(r"(s3|gs)://([\w.-]+)(?:/([^?#]*))?")
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "GOOGLE_BASE_URL")
_TRANSFERS = 8
_STALL_SECONDS = 20  # of silence, after which a request is sent again
_LARGE_BYTES = 128 << 10  # the server is silent while it takes a file, so a larger one gets longer
_PAUSES = (0.1, 0.3, 1, 3, 0)  # seconds, after each try of a request that obstore does not send again
_CACHE_SECONDS = 7 * 86_400
# Each way in, as obstore's keys. The variables are those in upper case, after AWS_.
_S3_LOGINS = (
    ("access_key_id", "secret_access_key"),
    ("web_identity_token_file", "role_arn"),
    ("container_credentials_relative_uri",),
    ("container_credentials_full_uri", "container_authorization_token_file"),
    ("metadata_endpoint",),
)
_GCS_LOGINS = {
    "GOOGLE_SERVICE_ACCOUNT": "service_account",
    "GOOGLE_SERVICE_ACCOUNT_PATH": "service_account",
    "GOOGLE_SERVICE_ACCOUNT_KEY": "service_account_key",
    "GOOGLE_APPLICATION_CREDENTIALS": "application_credentials",
    "GOOGLE_BEARER_TOKEN": "bearer_token",
}
_GCS_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_NO_TOKEN = "the Google login was refused, or its token service cannot be reached"
_KEYLESS = ("external_account", "external_account_authorized_user", "impersonated_service_account")


class Bucket(Store):
    def __init__(self, location: str) -> None:
        address = _ADDRESS.fullmatch(location)
        if not address:
            # It is not repeated: it may hold a password.
            raise HarvesterError(
                "The lake's address is not one that can be used.",
                "Give a folder, s3://bucket/prefix or gs://bucket/prefix. Logins go in the environment.",
            )
        self.location = location.rstrip("/")
        with self._failing_to("open"):
            self._client = cache(partial(_connect, address[1], address[2], (address[3] or "").strip("/")))
            self._objects = self._client(False)
        self._cache = _cache_folder(self.location)

    def read(self, path: str) -> bytes | None:
        with self._failing_to("read"), suppress(FileNotFoundError):
            return bytes(self._objects.get(path).bytes())
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._failing_to("write"):
            self._put(path, content)

    def create(self, path: str, content: bytes) -> bool:
        """Only the stored file says who won, since no refusal does.

        obstore sends the request again after a 5xx, and the copy can then lose to the original: with 412 if
        that has landed, and with 409 if it is still on its way. It raises the same error for both.
        """
        with self._failing_to("write"):
            for pause in _PAUSES:
                try:
                    self._put(path, content, mode="create")
                    return True
                except (AlreadyExistsError, PreconditionError, GenericError) as error:
                    failure = error
                if (stored := self.read(path)) is not None:
                    return stored == content
                time.sleep(pause)
            raise failure

    def upload(self, files: Mapping[str, Path]) -> None:
        with self._failing_to("write"), ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self._send, files, files.values()))

    def lacking(self, sizes: Mapping[str, int]) -> list[str]:
        with self._failing_to("read"), ThreadPoolExecutor(_TRANSFERS) as pool:
            found = zip(sizes, pool.map(self._size, sizes), strict=True)
            return [path for path, size in found if size != sizes[path]]

    def download(self, sizes: Mapping[str, int]) -> dict[str, Path]:
        with self._failing_to("read"), ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self._fetch, [path for path, size in sizes.items() if not self._has(path, size)]))
            return {path: self._cached(path) for path, size in sizes.items() if self._has(path, size)}

    def digest(self, path: str) -> str | None:
        with self._failing_to("read"):
            return digest_of(self._cached(path)) if self._fetch(path) else None

    def names(self, folder: str) -> list[str]:
        with self._failing_to("read"):
            return [item["path"].rpartition("/")[2] for page in self._objects.list(folder) for item in page]

    def delete(self, paths: Iterable[str]) -> None:
        with self._failing_to("write"), ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self._remove, paths))

    def never_got(self, path: str) -> bool:
        return False  # a request that timed out may yet arrive

    def abandon(self) -> None:
        """A prefix with no objects is already nothing."""

    def _put(self, path: str, content: bytes | Path, **options: Any) -> None:
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        self._client(size > _LARGE_BYTES).put(path, content, use_multipart=False, **options)

    def _send(self, path: str, source: Path) -> None:
        self._put(path, source)
        with self._caching(path) as draft:
            shutil.copyfile(source, draft)

    def _fetch(self, path: str) -> bool:
        try:
            chunks = self._objects.get(path).stream()
        except FileNotFoundError:
            return False
        with self._caching(path) as draft, draft.open("wb") as file:
            file.writelines(chunks)
        return True

    def _size(self, path: str) -> int | None:
        with suppress(FileNotFoundError):
            return self._objects.head(path)["size"]
        return None

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            try:
                self._objects.delete(path)
            except GenericError:  # obstore does not repeat a delete that stalled
                self._objects.delete(path)

    def _cached(self, path: str) -> Path:
        return self._cache / Path(path).name

    def _has(self, path: str, size: int) -> bool:
        with suppress(FileNotFoundError):
            os.utime(self._cached(path))  # in use, so not to be pruned
            return self._cached(path).stat().st_size == size
        return False

    @contextmanager
    def _caching(self, path: str) -> Iterator[Path]:
        draft = self._cache / os.urandom(8).hex()
        try:
            yield draft
            draft.replace(self._cached(path))
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            raise HarvesterError(
                f"Cannot {verb} the lake at {self.location}: {_cause(error)}.",
                "Check the bucket's name, region, endpoint and credentials. The last snapshot is whole.",
            ) from error


def _connect(scheme: str, bucket: str, prefix: str, for_large_files: bool) -> S3Store | GCSStore:
    client: Any = {"timeout": timedelta(minutes=5), "connect_timeout": timedelta(seconds=10)}
    if not for_large_files:
        client["read_timeout"] = timedelta(seconds=_STALL_SECONDS)
    if any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINTS):
        client["allow_http"] = True
    options: dict[str, Any] = {
        "prefix": prefix or None,
        "client_options": client,
        # This must outlast a time-out, or a request that stalled is never sent again.
        "retry_config": {"max_retries": 5, "retry_timeout": timedelta(minutes=6 if for_large_files else 1)},
    }
    if scheme == "s3":
        return S3Store(bucket, **options, **s3_login(os.environ))
    return GCSStore(bucket, **options, **gcs_login(os.environ))


def _cause(error: Exception) -> str:
    """The server's whole reply is left out: it can repeat a key or a token."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}, in the local cache"
    text = str(error)
    if _NO_TOKEN in text:
        return _NO_TOKEN
    found = re.search(r"<Code>(\w+)</Code>", text) or re.search(r"status code: (\d+[\w ]*)", text)
    if found:
        return f"the server answered {found[1]}"
    if "timed out" in text.lower():
        return "the server does not answer"
    if "redirect" in text.lower():
        return "the bucket is in another region; set AWS_REGION"
    return "the server cannot be reached" if "error sending request" in text else "its settings are not valid"


def _cache_folder(location: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    name = hashlib.sha256(location.encode()).hexdigest()[:16]
    # A container's user may have no home.
    for root in (home / "harvester", Path(tempfile.gettempdir(), f"harvester-cache-{os.getuid()}")):
        with suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if root.stat().st_uid == os.getuid():
                (root / name).mkdir(exist_ok=True)
                _prune(root / name)
                return root / name
    raise HarvesterError("There is nowhere to cache the lake's files.", "Set XDG_CACHE_HOME to a folder.")


def _prune(cache: Path) -> None:
    for file in cache.iterdir():
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - _CACHE_SECONDS:
                file.unlink()


def s3_login(environment: Mapping[str, str]) -> dict[str, Any]:
    if _is_on(environment.get("AWS_SKIP_SIGNATURE")):
        return {"skip_signature": True}
    for keys in _S3_LOGINS:
        login = {key: environment.get(f"AWS_{key.upper()}") for key in keys}
        if all(login.values()):
            return login
    raise HarvesterError(
        "There are no credentials for S3 in the environment.",
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (`aws configure export-credentials --format env` "
        "prints a profile's). For an EC2 instance's role, set AWS_METADATA_ENDPOINT: see docs/lake.md.",
    )


def gcs_login(environment: Mapping[str, str]) -> dict[str, Any]:
    if _is_on(environment.get("GOOGLE_SKIP_SIGNATURE")):
        return {"skip_signature": True}
    for variable, key in _GCS_LOGINS.items():
        if environment.get(variable):
            return (
                _from_file(environment[variable])
                if key == "application_credentials"
                else {key: environment[variable]}
            )
    settings = environment.get("CLOUDSDK_CONFIG") or Path(environment.get("HOME", ""), ".config/gcloud")
    gcloud = Path(settings, "application_default_credentials.json")
    if gcloud.is_file():
        return _from_file(str(gcloud))
    if environment.get("GCE_METADATA_HOST"):
        return {}
    raise HarvesterError(
        "There are no credentials for Google Cloud Storage in the environment.",
        "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`. "
        "For the machine's own service account, set GCE_METADATA_HOST: see docs/lake.md.",
    )


def _from_file(path: str) -> dict[str, Any]:
    """obstore reads a key and a user's login. Federation and impersonation need Google's own library."""
    try:
        login = json.loads(Path(path).read_bytes())
        if login["type"] not in _KEYLESS:
            return {"application_credentials": path}
        return {"credential_provider": _keyless(login)}
    except ImportError as error:
        raise HarvesterError(
            "A keyless Google login needs the library google-auth.",
            "Install the extra: in a clone of lineage-harvester, run pip install '.[bigquery]'",
        ) from error
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise HarvesterError(
            f"The Google login in {path} cannot be read ({type(error).__name__}).",
            "Point GOOGLE_APPLICATION_CREDENTIALS at a file that gcloud or Google Cloud made.",
        ) from None


def _keyless(login: dict[str, Any]) -> Callable[[], dict[str, Any]]:
    import google.auth
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import Request

    request: Any = partial(Request(), timeout=_STALL_SECONDS)
    try:
        # Given scopes, this would call Google.
        credentials, _ = google.auth.load_credentials_from_dict(login)  # type: ignore[no-untyped-call]
    except GoogleAuthError as error:
        raise ValueError from error
    credentials = (
        credentials.with_scopes([_GCS_SCOPE]) if hasattr(credentials, "with_scopes") else credentials
    )

    def token() -> dict[str, Any]:
        try:
            credentials.refresh(request)
        except GoogleAuthError:
            raise PermissionError(_NO_TOKEN) from None
        return {"token": credentials.token, "expires_at": credentials.expiry.replace(tzinfo=UTC)}

    return token


def _is_on(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "yes", "on")
