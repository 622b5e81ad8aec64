"""The warehouse cases that the manual's figure of accuracy comes from."""

import pytest

from benchmarks.accuracy import WAREHOUSE_CASES, cases_in, faults_in


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("case", list(cases_in(WAREHOUSE_CASES)), ids=lambda case: case["id"])
def test_case(case, masked):
    assert faults_in(case, masked) == (set(), set())


def test_a_missing_and_a_false_edge_are_both_found():
    case = {"sql": "create table t as select x from a", "edges": [["a.y", "t.x"]]}
    case |= {"dialect": "", "database": None, "schema": None, "tables": None}
    assert faults_in(case, masked=True) == ({("a.y", "t.x")}, {("a.x", "t.x")})
