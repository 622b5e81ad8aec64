from pathlib import Path

import pytest
import yaml

from harvester.scripts.split import split_script, split_statements


def cases(name):
    return [tuple(case.values()) for case in yaml.safe_load((Path(__file__).parent / name).read_bytes())]


@pytest.mark.parametrize(("dialect", "text", "statements"), cases("files.yaml"))
def test_a_file_splits_into_statements(dialect, text, statements):
    assert split_statements(text, dialect) == statements


@pytest.mark.parametrize(("dialect", "text", "parts"), cases("scripts.yaml"))
def test_a_script_splits_into_plain_parts(dialect, text, parts):
    assert ["?" * part.conditional + part.sql for part in split_script(text, dialect)] == parts
