"""Text that is not yet masked never reaches DuckDB's spill files."""

import json
import os
import random
import subprocess
from contextlib import suppress

from tests.support.cli import HARVESTER
from tests.support.processes import started
from tests.support.texts import SECRET_WORD


def test_a_harvest_that_is_short_of_memory_spills_no_secret(tmp_path):
    # Each text has a skeleton of its own, and together they are larger than the limit.
    # DuckDB compresses what it spills, if it can, and so the words are random.
    rng, scratch = random.Random(0), tmp_path / "scratch"
    letters = bytes(ord("g") + byte % 20 for byte in range(256))
    with (tmp_path / "log.jsonl").open("w") as log:
        for number in range(600):
            value = SECRET_WORD + rng.randbytes(100_000).translate(letters).decode()
            print(json.dumps({"query_id": f"q{number}", "query": f"set app.key = {value}"}), file=log)
    (tmp_path / "harvester.yaml").write_text("memory_limit: 50MB\n")
    scratch.mkdir()
    command = [HARVESTER, "harvest", "log.jsonl", "--dialect", "postgres", "--lake", "lake"]
    environment, seen = os.environ | {"TMPDIR": str(scratch)}, set()
    with started([*command, "--config", "harvester.yaml"], cwd=tmp_path, env=environment) as harvest:
        while harvest.poll() is None:
            with suppress(FileNotFoundError, subprocess.TimeoutExpired):
                for path in [*scratch.rglob("*"), *tmp_path.glob(".tmp/*")]:
                    seen.add(path.name)
                    assert not (path.is_file() and SECRET_WORD.encode() in path.read_bytes()), path
                harvest.wait(0.02)
    assert harvest.returncode == 0
    assert "lock" in seen  # the folder that was watched is the harvest's
    # Only the text is large, so any spill file would hold it, even if compression hid it from the search.
    assert not [name for name in seen if name.startswith("duckdb_temp")]
