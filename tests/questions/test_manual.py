"""The worked examples of docs/questions.md and docs/finding.md, on the demo's lake."""

import os
import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from tests.support.cli import HARVESTER, cli
from tests.support.demo import copy_of_demo

ROOT = Path(__file__).parents[2]
PAGE, FINDING = ((ROOT / f"docs/{name}.md").read_text() for name in ("questions", "finding"))


def blocks(language, page=PAGE):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return copy_of_demo(tmp_path_factory)[0]


@pytest.mark.parametrize(
    "block", blocks("console", PAGE + FINDING), ids=lambda block: re.search(r"harvester (\w+)", block)[1]
)
def test_the_commands_print_what_is_shown(demo, block, monkeypatch):
    monkeypatch.chdir(demo)
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        program, *arguments = shlex.split(command)
        if program == "echo":
            Path(arguments[2]).write_text(arguments[0])
            continue
        printed = iter(cli(*arguments, expect=int(arguments[0] == "check")).stdout.splitlines())
        assert [line for line in shown if line != "…" and line not in printed] == []


def test_the_python_example_runs(demo, capsys):
    with chdir(demo):
        exec(blocks("python")[0])
    assert "2 SHOP.CORE.DIM_CUSTOMERS EMAIL" in capsys.readouterr().out


def test_the_workflow_gates_a_change_under_the_example_rules_and_waivers(demo, tmp_path):
    workflow = yaml.safe_load((ROOT / "config/github-check.yml").read_text())
    rules, waivers = blocks("yaml")
    (tmp_path / "harvester.yaml").write_text(f"lake: {demo / 'lake'}\n{rules}")
    summary = tmp_path / "summary.md"
    environment = os.environ | {
        "PATH": f"{Path(HARVESTER).parent}{os.pathsep}{os.environ['PATH']}",
        "BASE": "HEAD~1",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(summary),
    }

    def bash(script):
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=environment
        ).returncode

    commit = "git -c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m change"
    change = "mkdir sql; echo 'alter table raw.orders drop column amount' > 'sql/a b.sql'; git add sql"
    assert bash(f"git init -q; {commit}; {change}; {commit}") == 0
    step = workflow["jobs"]["check"]["steps"][-2]["run"]
    assert bash(step) == 1
    (tmp_path / "waivers.yaml").write_text(re.sub(r"expires: \d+", "expires: 2999", waivers))
    assert bash(step) == 0
    assert "failed: 1 break" in summary.read_text() and "Waived: Staging moves" in summary.read_text()
