"""Field edges are a fold over the log like any other."""

from datetime import timedelta

from tests.support.lakes import Warehouse

BUILD = (
    "create or replace table packed as"
    " select object_construct('a', raw:a || {0}, 'b', raw:b) as o from landed"
)
ROWS = "SELECT * EXCLUDE (source_system, target_system) FROM field_edges ORDER BY ALL"


def test_a_log_in_pieces_gives_the_same_fields_and_a_rename_keeps_them(tmp_path):
    whole, pieces = (Warehouse(tmp_path / name) for name in ("whole", "pieces"))
    for house in (whole, pieces):
        house.run(
            BUILD.format("x"),
            "create view seen as select o:a as a, object_delete(o, 'a') as rest from packed",
        )
        house.run(BUILD.format("x").replace("'b'", "'c'"), after=timedelta(days=2))
        house.run("select 1", after=timedelta(days=3))
        if house is pieces:
            house.harvest()
        house.run("alter table landed rename column x to y", after=timedelta(days=1))
        house.run(BUILD.format("y").replace("'b'", "'c'"), after=timedelta(days=1))
        house.harvest()
    assert whole.sql(ROWS) == pieces.sql(ROWS)
    packed = "WHERE target_table LIKE '%PACKED' AND source_column = 'RAW'"
    rows = whole.sql(f"SELECT target_field, day(first_seen) FROM field_edges {packed} ORDER BY ALL")
    assert list(map(tuple, rows)) == [("a", 2), ("c", 4)]
    assert len(whole.sql(f"FROM edge_history {packed}")) == 3
