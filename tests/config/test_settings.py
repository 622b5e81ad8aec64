from pathlib import Path

import pytest

from harvester.errors import HarvesterError
from harvester.settings import PositiveNumber, Section, Texts, read_settings
from harvester_connectors.bigquery import BigQueryConnector
from harvester_connectors.postgres import PostgresConnector
from harvester_connectors.snowflake import SnowflakeConnector


class Inner(Section):
    users: Texts = ()


class Example(Section):
    paths: Texts = ()
    timeout: PositiveNumber = 5
    include: Inner = Inner()


def test_one_value_is_a_list_of_one_and_a_number_may_be_text():
    read = read_settings(Example, {"paths": Path("a"), "timeout": "2e3", "include": {"users": ["x", ""]}})
    assert (read.paths, read.timeout, read.include.users) == (("a",), 2000, ("x", ""))


def test_a_key_with_no_value_has_its_default():
    assert read_settings(Example, {"timeout": None, "include": None}) == Example()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"path": "hunter2"}, "unknown key `path`. Did you mean `paths`?"),
        ({"include": {"zzz": "hunter2"}}, "unknown key `include.zzz`. The keys are users."),
        ({"include": ["hunter2"]}, "`include`: should hold `key: value` lines."),
        ({"paths": [{"hunter2": 1}]}, "`paths`: should be a valid string."),
        ({"timeout": "hunter2"}, "`timeout`: should be a valid number"),
        ({"timeout": True}, "`timeout`: should be a number."),
        ({"timeout": 0}, "`timeout`: should be greater than 0."),
        ({"timeout": "inf"}, "`timeout`: should be a finite number."),
    ],
)
def test_a_mistake_names_its_key_and_no_value(given, message):
    with pytest.raises(HarvesterError) as caught:
        read_settings(Example, given)
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert caught.value.remedy
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    ("connector", "given", "message"),
    [
        (SnowflakeConnector, {}, "has no `connection`"),
        (SnowflakeConnector, {"connection": "hunter2"}, "`connection`: should hold"),
        (SnowflakeConnector, {"exclude": {"user": "hunter2"}}, "`exclude.user`. Did you mean `users`?"),
        (BigQueryConnector, {"regions": "eu"}, "has no `projects`"),
        (BigQueryConnector, {"projects": "hunter2`"}, "not a project id"),
        (BigQueryConnector, {"projects": "p", "maximum_bytes_billed": "hunter2"}, "`maximum_bytes_billed`"),
        (PostgresConnector, {"timeout": "30"}, "neither `paths` nor `dsn`"),
        (PostgresConnector, {"dns": "hunter2"}, "Did you mean `dsn`?"),
        (PostgresConnector, {"paths": "log", "timezone": "hunter2"}, "`timezone`"),
    ],
)
def test_a_connector_refuses_wrong_settings(connector, given, message):
    with pytest.raises(HarvesterError) as caught:
        connector(given)
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)
