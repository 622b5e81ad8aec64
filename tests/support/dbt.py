"""Real dbt-core, from an environment of its own: its pins conflict with ours."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import require

_ENVIRONMENT = Path(__file__).parents[2] / ".venv-dbt"
# One process for all commands, since importing dbt costs more than running a small project.
_SERVE = """
import shlex, sys
from dbt.cli.main import dbtRunner
for command in sys.stdin:
    done = dbtRunner().invoke([*shlex.split(command), "--no-version-check"])
    print(f"\\nsucceeded: {done.success}", flush=True)
"""


@contextmanager
def running_dbt(project, **variables):
    """Gives a function that runs a command and says whether it succeeded."""
    python = os.environ.get("HARVESTER_DBT_PYTHON") or require(str(_ENVIRONMENT / "bin" / "python"))
    quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1", "DBT_PROFILES_DIR": "."}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [python, "-c", _SERVE], cwd=project, env={**os.environ, **quiet, **variables}, **pipes
    ) as process:

        def run(command):
            print(command, file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith("succeeded: "):
                    return "True" in line
                print(line, end="")  # pytest shows it if the test fails
            raise AssertionError("dbt ended")

        yield run


def run_dbt(project, *commands, **variables):
    with running_dbt(project, **variables) as run:
        for command in commands:
            assert run(command), command
