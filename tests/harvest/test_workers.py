"""Wherever the analysis runs, the lake is the same."""

import os
import subprocess

import pytest
from distributed import LocalCluster

from harvester.harvest.workers import Failure, WorkerPool
from tests.support.cli import HARVESTER
from tests.support.dask_plugins import DiesOnce
from tests.support.lakes import Warehouse
from tests.support.worker_tasks import perform

LINEAGE = "SELECT * FROM edge_history ORDER BY ALL", "SELECT * FROM gaps ORDER BY ALL"


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=100,
    ) as cluster:
        yield cluster


def harvested(folder, analysis):
    columns = [f"column_number_{n}" for n in range(30)]
    warehouse = Warehouse(folder, tables={"db.public.u": columns})
    for n in range(100):
        warehouse.run(f"create table t{n} as select {', '.join(columns)}, {columns[0]} * {n} as n from u")
    warehouse.run("insert into t0 selec oops")
    (folder / "harvester.yaml").write_text(f"analysis: {analysis}\n")
    warehouse.harvest("--config", folder / "harvester.yaml")
    return [warehouse.sql(query) for query in LINEAGE]


@pytest.fixture(scope="module")
def in_one_process(tmp_path_factory):
    edges, gaps = lineage = harvested(tmp_path_factory.mktemp("local"), "{workers: 1}")
    assert (len(edges), len(gaps)) == (3100, 1)
    return lineage


def test_worker_processes_give_the_same_lake(tmp_path, in_one_process):
    assert harvested(tmp_path, "{workers: 2}") == in_one_process


def test_a_task_that_hangs_or_dies_on_a_cluster_fails_alone(cluster):
    with WorkerPool(None, 1, cluster.scheduler_address) as pool:
        hung, died, (task, pid) = pool.run(perform, ["spin in C", "die", 1], [1, 1, 1])
    assert (hung, died, task) == (Failure("time_limit"), Failure("crashed"), 1)
    assert pid != os.getpid()


def test_a_cluster_that_loses_a_worker_gives_the_same_lake(tmp_path, cluster, in_one_process):
    with cluster.get_client() as client:
        client.register_plugin(DiesOnce(tmp_path / "died"))
    assert harvested(tmp_path, f"{{dask_scheduler: '{cluster.scheduler_address}'}}") == in_one_process
    assert (tmp_path / "died").exists()


def test_a_scheduler_that_is_not_there_is_a_usage_error(tmp_path):
    warehouse = Warehouse(tmp_path)
    (tmp_path / "a.sql").write_text("select 1")
    (tmp_path / "harvester.yaml").write_text("analysis: {dask_scheduler: 'nonsense://127.0.0.1'}\n")
    result = warehouse.cli("harvest", tmp_path / "a.sql", "--config", tmp_path / "harvester.yaml", expect=2)
    assert "Dask scheduler" in result.stderr
    assert not (warehouse.lake / "snapshots").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_statement_that_would_parse_for_ever_is_a_gap(tmp_path, workers):
    slow = f"insert into slow select {', '.join(['struct(' * 12 + 'f(g(a))' + ')' * 12] * 1000)} from u"
    (tmp_path / "a.sql").write_text(f"{slow}; create table t as select a from u where a = {'b' * 60_000}")
    (tmp_path / "harvester.yaml").write_text("analysis: {time_limit: 1}\n")
    # In a process of its own, so that a hang is a failure.
    command = [HARVESTER, "harvest", "a.sql", "--dialect", "duckdb", "--workers", str(workers)]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=60)
    warehouse = Warehouse(tmp_path)
    assert ("too_complex",) in warehouse.sql("SELECT reason FROM gaps WHERE table_name LIKE '%slow'")
    assert "u.a > t.a" in warehouse.edges()
