import pytest

from harvester.errors import HarvesterError
from harvester.settings import MAX_BYTES, MAX_DEPTH, load_yaml, parse_yaml


def test_only_plain_numbers_and_booleans_stop_being_text():
    text = "on: [007, 12:30, 2026-01-01, 1e5, '1', 1_000, -1.5, No, ~, !!str 2]\n1: x"
    assert parse_yaml(text, "f") == {
        "on": ["007", "12:30", "2026-01-01", "1e5", "1", 1000, -1.5, False, None, "2"],
        "1": "x",
    }


def test_values_know_their_lines_also_through_a_merge():
    document = parse_yaml("a: &a\n  x: 1\n  y: 2\nb:\n  <<: *a\n  y:\n    - p\n    - q\n", "f")
    assert document["b"] == {"x": 1, "y": ["p", "q"]}
    assert (document.lines["b"], document["b"].lines["x"], document["b"]["y"].lines) == (4, 2, [7, 8])


def test_nesting_is_limited_also_through_aliases():
    assert parse_yaml("[" * MAX_DEPTH + "]" * MAX_DEPTH, "f")
    chained = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))
    for text in ("[" * 100_000, chained):
        with pytest.raises(HarvesterError, match=r"nested past the limit|nesting depth"):
            parse_yaml(text, "f")


def test_aliases_cannot_blow_a_small_file_up():
    text = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(HarvesterError, match="past the size limit"):
        parse_yaml(text, "f")


def test_an_alias_cannot_hold_itself():
    with pytest.raises(HarvesterError, match="no anchor"):
        parse_yaml("&a [*a]", "f")


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "big.yaml").write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(HarvesterError, match="limit of 10 MB"):
        load_yaml(tmp_path / "big.yaml")


def test_an_anchor_may_be_used_again_and_empty_documents_do_not_count():
    assert parse_yaml("---\n---\n[&a 1, *a, &a 2, *a, <<]\n---\n", "f") == [1, 1, 2, 2, "<<"]


def test_of_several_merged_mappings_the_first_wins():
    assert parse_yaml("[&a {x: 1}, &b {x: 2, y: 2}, {<<: [*a, *b]}]", "f")[2] == {"x": 1, "y": 2}


@pytest.mark.parametrize("text", ["<<: hunter2", "{[hunter2]: 1}", "!!str [hunter2]", "!!int hunter2"])
def test_what_is_no_plain_value_is_refused_with_its_line(text):
    with pytest.raises(HarvesterError, match="f, line 1") as caught:
        parse_yaml(text, "f")
    assert "hunter2" not in str(caught.value)
