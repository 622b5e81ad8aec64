import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pytest

from harvester.harvest.workers import Failure, WorkerPool
from harvester.harvest.workers.pool import usable_cores
from tests.support.processes import PATIENCE, is_gone, started, wait_until
from tests.support.worker_tasks import perform

HEAVY = 1_000_000


def test_few_tasks_stay_in_this_process():
    with WorkerPool(4, 60, None) as pool:
        assert not pool.fans_out([10, 10])
        assert pool.fans_out([HEAVY, HEAVY])


def test_a_worker_takes_tasks_from_the_end_while_this_process_goes_on(tmp_path):
    gate = tmp_path / "gate"
    with WorkerPool(2, 60, None) as pool:
        job = pool.start(perform, [0, 1, gate], [HEAVY] * 3)
        wait_until(gate.exists)
        assert job.take(0) is None
        gate.with_suffix(".done").touch()
        job.wait()
        assert list(job.results) == [2, 1]
        assert job.take(1) == (1, int(gate.read_text().split()[0]))


def test_many_tasks_fan_out_and_keep_their_order():
    with WorkerPool(2, 60, None) as pool:
        results = pool.run(perform, range(200), [5000] * 200)
    tasks, pids = zip(*results, strict=True)
    assert tasks == tuple(range(200))
    assert os.getpid() not in pids
    assert all(is_gone(pid) for pid in pids)


def test_a_task_that_hangs_or_kills_its_worker_fails_alone():
    tasks = [1, "die", 2, "spin in C", "print", "raise", 3]
    with WorkerPool(2, 1, None) as pool:
        results = pool.run(perform, tasks, [1] * 6 + [HEAVY])
    outcomes = [result.reason if isinstance(result, Failure) else result[0] for result in results]
    assert outcomes == [1, "crashed", 2, "time_limit", "print", "crashed", 3]


def test_a_worker_killed_from_outside_costs_no_result(tmp_path):
    gate = tmp_path / "gate"
    # The pool is left first, which ends its run if the test fails.
    with ThreadPoolExecutor(1) as thread, WorkerPool(2, 60, None) as pool:
        running = thread.submit(pool.run, perform, [gate, 2], [HEAVY, HEAVY])
        wait_until(gate.exists)
        os.kill(int(gate.read_text().split()[0]), signal.SIGKILL)
        gate.with_suffix(".done").touch()
        assert [task for task, _ in running.result(PATIENCE)] == [gate, 2]


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_the_time_limit_holds_in_this_process(on_main_thread):
    def work():
        with WorkerPool(1, 0.2, None) as pool:
            return [pool.run_one(perform, task, 1) for task in ("spin", 1)]

    with ThreadPool(1) as thread:  # a daemon, so that a failure here does not hold up the exit
        results = work() if on_main_thread else thread.apply_async(work).get(PATIENCE)
    assert results == [Failure("time_limit"), (1, os.getpid())]


@pytest.fixture
def at_work(tmp_path):
    """A script with no main guard, run in a folder with a signal.py, and the id of its busy worker."""
    gate, script, folder = tmp_path / "gate", tmp_path / "script.py", tmp_path / "folder"
    folder.mkdir()
    (folder / "signal.py").write_text("raise SystemExit('a worker imported from the working folder')")
    script.write_text(
        f"import sys, pathlib; sys.path.append({str(Path(__file__).parents[2])!r})\n"
        "from harvester.harvest.workers import WorkerPool\n"
        "from tests.support.worker_tasks import perform\n"
        "try:\n"
        "    with WorkerPool(2, 600, None) as pool:\n"
        f"        pool.run(perform, [pathlib.Path({str(gate)!r}), 1], [{HEAVY}] * 2)\n"
        "except KeyboardInterrupt:\n"
        "    sys.exit(130)\n"
    )
    with started(
        [sys.executable, script], cwd=folder, stderr=subprocess.PIPE, start_new_session=True
    ) as parent:
        wait_until(lambda: gate.exists() or parent.poll() is not None)
        yield parent, int(gate.read_text().split()[0])
    gate.with_suffix(".done").touch()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker lives until its time limit")
def test_workers_die_with_their_parent(at_work):
    parent, worker = at_work
    parent.kill()
    assert wait_until(lambda: is_gone(worker))


def test_ctrl_c_ends_the_workers_quietly(at_work):
    parent, worker = at_work
    os.killpg(parent.pid, signal.SIGINT)  # as a terminal does
    assert (parent.communicate(timeout=PATIENCE)[1], parent.returncode) == (b"", 130)
    assert is_gone(worker)


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/b/cpu.max": "max 100000",
                "sys/fs/cgroup/a/cpu.max": "50000 100000",
            },
            1,
        ),
        (
            {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_cpu_quota_bounds_the_workers(tmp_path, files, quota):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (quota or usable_cores(tmp_path / "no groups"))
