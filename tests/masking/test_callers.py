"""What tags and comments say of the caller."""

import pytest

from tests.support.texts import log_rows, new_shaper

KEPT = ("application", "workbook", "dashboard", "chart", "person")
ORIGINS = '"tableau-query-origins": { "dashboard-luid": "d-1", "workbook-luid": "w-1", "user-luid": "u-1" }'
TABLEAU = {"application": "Tableau", "workbook": "w-1", "dashboard": "d-1", "person": "u-1"}
LOOKER = {"application": "Looker", "person": "12"}
# A text, in which § is the query, a tag, and what is kept.
CASES = [
    ("§", f"{{ {ORIGINS} }}", TABLEAU),
    (f"§\n/* {{ {ORIGINS} }} */;", None, TABLEAU),
    (f"§ /* {ORIGINS} */", None, TABLEAU),
    ("""-- Looker Query Context '{"user_id":12,"history_slug":"h"}'\n§""", None, LOOKER),
    ("§", '[{"key":"a","value":""},{"key":"looker-context-user_id","value":"12"}]', LOOKER),
    ("§", "[{'key': 'looker-context-user_id', 'value': '12'}]", LOOKER),
    ("§", '{"looker-context-user_id": "12"}', LOOKER),
    (
        "-- Metabase:: userID: 1 cardID: 4 queryType: native queryHash: ab\r\n§",
        None,
        {"application": "Metabase", "chart": "4", "person": "1"},
    ),
    (
        '-- /* partner: "metabase", {"dashboard_id":5,"filter_values":{"user":2}} */ Metabase:: userID: 1\n§',
        None,
        {"application": "Metabase", "dashboard": "5", "person": "1"},
    ),
    (
        "§ /*application='my%20shop',route='r',user='a%40b'*/",
        None,
        {"application": "my shop", "person": "a@b"},
    ),
    ("§", 'App=etl; Dashboard-Name="Q1, Q2" team=x', {"application": "etl", "dashboard": "Q1, Q2"}),
    (
        '-- a note\n/* {"user_id": 1, "user_email": "é@b"} */ §',
        "app=x",
        {"application": "x", "person": "é@b"},
    ),
    ('§;\n-- {"user": "ann"}\n', None, {"person": "ann"}),
    ("copy t from 's3://b/*' /* user=ann */", None, {"person": "ann"}),
    # Prose, SQL, strings and nested values are no tags.
    ("-- TODO user: call 555, user=ann\n§\n-- and user='ann'", "nightly", {}),
    ("-- user = 'ann'\n§", "ask user=ann", {}),
    ("select '/* user=ann */'", None, {}),
    ("select '\n-- user=ann'", None, {}),
    ("select $$\n-- user=ann$$", None, {}),
    ("select 1 /* user=ann */ from t", None, {}),
    ('/* {"filters": {"user": "ann"}, "app": ["x"], "user": null} */ §', '{"user": "cut', {}),
    ("§", '{"user": ' + "[" * 200_000 + "]" * 200_000 + "}", {}),
    ("§", f'{{"user": "{"x" * 201}", "app": "a\\u001b[2J"}}', {}),
]


def shaped(texts, **columns):
    return new_shaper().shape(log_rows(texts, **columns), "snowflake").to_pylist()


@pytest.fixture(scope="module")
def rows():
    return shaped(
        [text.replace("§", "select a from t") for text, _, _ in CASES], tag=[case[1] for case in CASES]
    )


@pytest.mark.parametrize("place", range(len(CASES)))
def test_only_the_known_keys_of_a_whole_tag_are_kept(rows, place):
    assert {name: rows[place][name] for name in KEPT if rows[place][name]} == CASES[place][2]
    assert "tag" not in rows[place]


def test_a_tag_names_the_application_better_than_the_log_does():
    rows = shaped(["select 1"] * 2, tag=["app=shop", None], application=["JDBC"] * 2)
    assert [row["application"] for row in rows] == ["shop", "JDBC"]
