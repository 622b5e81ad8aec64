"""Running analyses under a time limit: in this process, in worker processes, or on a Dask cluster."""

from harvester.harvest.workers.child import Failure
from harvester.harvest.workers.pool import WorkerPool

__all__ = ["Failure", "WorkerPool"]
