"""Chunks of tasks on a Dask cluster. There too each runs in a worker process, which a task may end."""

import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

from harvester.errors import HarvesterError
from harvester.harvest.workers.child import Failure, R, T, Worker
from harvester.version import VERSION

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 30  # with a cluster that has no worker
_of_thread = threading.local()


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise HarvesterError(
                "`analysis.dask_scheduler` is set, but Dask is not installed.",
                "Install the extra: in a clone of lineage-harvester, run pip install '.[dask]'",
            ) from error
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HarvesterError(
                "Cannot reach the Dask scheduler.",
                "Check `analysis.dask_scheduler`, which looks like tcp://host:8786, or remove it.",
            ) from error

    def run(
        self, function: Callable[[T], R], chunks: Sequence[Sequence[T]], time_limit: float
    ) -> dict[int, list[R | Failure]]:
        """The results by chunk. Those that the cluster lost are missing."""
        from distributed import KilledWorker

        # As bytes, so that Dask does not look inside the tasks.
        requests = [pickle.dumps((function, chunk, time_limit)) for chunk in chunks]
        results: dict[int, list[R | Failure]] = {}
        if self._client.status != "running":
            return results
        futures = [self._client.submit(_run_chunk, VERSION, request, pure=False) for request in requests]
        try:
            for index, future in enumerate(futures):
                while index not in results:
                    try:
                        results[index] = pickle.loads(future.result(timeout=_PATIENCE_SECONDS))
                    except TimeoutError:
                        if not self._client.nthreads():
                            self.close()  # so that the next chunks do not wait too
                            return results
        except ImportError as error:
            raise _other_release() from error
        except (KilledWorker, CancelledError, OSError):
            pass
        return results

    def close(self) -> None:
        self._client.close()


def _other_release() -> HarvesterError:
    return HarvesterError(
        "The Dask workers lack this release of lineage-harvester.", "Install the same one on each of them."
    )


def _run_chunk(version: str, request: bytes) -> bytes:
    if version != VERSION:
        raise _other_release()
    if not hasattr(_of_thread, "worker"):
        _of_thread.worker = Worker()
    return pickle.dumps(_of_thread.worker.run(*pickle.loads(request)))
