"""The README and docs/ against the product."""

import re
import shlex
from contextlib import chdir
from pathlib import Path

import pytest

from harvester.cli.main import COMMANDS
from harvester.demo.sample import write_sample
from tests.support.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(block):
    words = (shlex.split(line, comments=True) for line in block.splitlines())
    return [arguments for program, *arguments in words if program == "harvester"]


def test_the_first_screen_and_the_graph_page_run(tmp_path):
    command, *shown = blocks("README.md", "console")[0].splitlines()
    with chdir(tmp_path):
        for arguments in commands("".join([blocks("README.md", "sh")[0], *blocks("docs/graph.md", "sh")])):
            assert cli(*arguments).stdout
        assert cli(*shlex.split(command)[2:]).stdout.splitlines()[: len(shown)] == shown
    assert (tmp_path / "report/report.html").exists() and (tmp_path / "lineage.html").exists()


def test_the_readme_harvests_an_export_and_then_a_configured_source(tmp_path):
    sample = write_sample(tmp_path)
    sample.config.unlink()
    sample.catalog.rename(tmp_path / "columns.csv")
    sample.logs[0].rename(tmp_path / "query_history.csv")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/t.sql").write_text("create table t as select x from a")
    _, own_files, pulling = blocks("README.md", "sh")
    with chdir(tmp_path):
        printed = [cli(*arguments).stdout for arguments in commands(own_files)][-1]
        assert "NET_AMOUNT" in printed and re.search(r"^a +x +t +x$", printed, re.MULTILINE)
        Path("harvester.yaml").write_text(
            f"sources: {{snowflake: {{type: files, paths: [{sample.logs[1].name}]}}}}"
        )
        assert "Committed snapshot 3" in [cli(*arguments).stdout for arguments in commands(pulling)[:2]][-1]


def test_the_python_example_runs(capsys):
    exec(blocks("docs/compatibility.md", "python")[0])
    assert "amount SPENT aggregation" in capsys.readouterr().out


def test_every_command_is_in_the_manual_and_every_flag_there_is_real():
    used = {}
    for page in PAGES:
        for name, rest in re.findall(
            r"(?:^|\$ |`)harvester ([a-z]+)([^`\n#|]*)", page.read_text(), re.MULTILINE
        ):
            used.setdefault(name, set()).update(re.findall(r"(?<= )--[a-z-]+", rest))
    assert used.keys() == COMMANDS.keys()
    for name, flags in used.items():
        assert flags <= set(re.findall(r"--[a-z-]+", cli(name, "--help").stdout)), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
