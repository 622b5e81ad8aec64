"""LookML's rules, each on a few lines of it."""

import pytest

from harvester.errors import HarvesterError
from harvester_connectors import looker
from tests.support.projects import edges, gaps, resolved

ORDERS = """
view: orders {
  sql_table_name: s.orders ;;
  dimension: id { primary_key: yes }
  dimension: user_id {}
  dimension: amount { sql: ${TABLE}.cents / 100 ;; }
  measure: total { type: sum sql: ${amount} ;; }
}
view: users { sql_table_name: s.users ;; dimension: id { primary_key: yes } dimension: name {} }
"""
MODEL = 'connection: "dw"\ninclude: "/*.view"\ninclude: "/*.dashboard"\n'
WIDE = "view: wide {" + "".join(f"dimension: d{n} {{}}" for n in range(500)) + "}"
BRANCHES = (
    "{% if a %}" + "".join(f"{n}{{% elsif a %}}" for n in range(200)) + "{% endif %}" + " " * 20_000 + "+1"
)
DOUBLING = "view: v0 { sql_table_name: ${EXTENDED} x ;; }" + "".join(
    f"view: w{n} {{ extends: [v{n}] }} view: v{n + 1} {{ extends: [v{n}, w{n}] }}" for n in range(40)
)


@pytest.fixture
def read(tmp_path):
    def lineage(views="", explores="", dashboard="", manifest="", **others):
        files = {"a.view.lkml": views, "m.model.lkml": MODEL + explores, "d.dashboard.lookml": dashboard}
        files |= {"manifest.lkml": f'project_name: "p"\n{manifest}'}
        (tmp_path / "p").mkdir(exist_ok=True)
        for name, text in (files | {f"{name}.view.lkml": text for name, text in others.items()}).items():
            (tmp_path / "p" / name).write_text(text)
        return resolved(looker.read(tmp_path / "p"), dialect="postgres")

    return lineage


def sources(rows, target, kind="direct"):
    pairs = (edge.split(" > ") for edge in edges(rows, kind))
    return {source for source, end in pairs if end.startswith(f"p.{target}")}


@pytest.mark.parametrize(
    ("view", "join", "expected"),
    [
        ("sql_table_name: UNNEST(tags) ;;", "}", {"s.orders.tags"}),
        ("", "sql_table_name: UNNEST(tags) ;; }", {"s.orders.tags"}),
        ("", "sql: LEFT JOIN UNNEST(tags) AS tags ;; }", {"s.orders.tags"}),
        ("", "sql_table_name: UNNEST(tags) ;; } join: users {}", set()),
    ],
)
def test_an_array_that_is_named_alone_is_of_the_explores_only_table(read, view, join, expected):
    views = f"{ORDERS} view: tags {{ {view} dimension: x {{ sql: ${{TABLE}}.unnest ;; }} }}"
    rows = read(views, f"explore: orders {{ join: tags {{ {join} }}")
    assert sources(rows, "tags.x") == expected
    assert bool(rows.doubts) != bool(expected)


def test_a_column_that_a_derived_table_names_and_no_chart_shows_is_required(read):
    query = "with o as (select a, b from s.t) select a, b, c from o, (select c, hidden from s.t) as other"
    rows = read(
        f"view: v {{ derived_table: {{ sql: {query} ;; }} dimension: a {{}} dimension: b {{}} }}",
        "explore: v {}",
        "- {dashboard: d, elements: [{model: m, explore: v, fields: [v.a]}]}",
    )
    assert edges(rows, "indirect") == {f"s.t.{name} > p.v.* required" for name in ("b", "c", "hidden")}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("dimension: x {}", {"s.t.x"}),
        ("dimension: x { sql: bare + ${TABLE}.b ;; }", {"s.t.bare", "s.t.b"}),
        ("dimension: x { sql: '${TABLE}' || 1 -- ${TABLE}.b\n ;; }", set()),
        ("dimension: x { sql: ${orders.amount} * ${y} ;; } dimension: y {}", {"p.orders.amount", "p.v.y"}),
        ("dimension_group: x { type: time timeframes: [week] sql: ${TABLE}.at ;; }", {"s.t.at"}),
        (
            "dimension: x { type: location sql_latitude: ${TABLE}.a ;; sql_longitude: b ;; }",
            {"s.t.a", "s.t.b"},
        ),
        ("measure: x { type: count }", {"s.t.*"}),
        ('measure: x { type: sum sql: ${TABLE}.a ;; filters: [y: "1"] } dimension: y {}', {"s.t.a"}),
        (
            "dimension: x { sql: {% if a %} a {% elsif b %} ${TABLE}.b {% else %} c {% endif %} ;; }",
            {"s.t.a", "s.t.b", "s.t.c"},
        ),
        (
            'parameter: k { type: unquoted allowed_value: { value: "a" } allowed_value: { value: "b" } }'
            "dimension: x { sql: ${TABLE}.{% parameter k %} ;; }",
            {"s.t.a", "s.t.b"},
        ),
    ],
)
def test_what_a_field_reads(read, field, expected):
    rows = read(f"{ORDERS} view: v {{ sql_table_name: s.t ;; {field} }}")
    assert (sources(rows, "v.x"), gaps(rows)) == (expected, set())


def test_a_duration_has_a_field_for_each_interval(read):
    group = "dimension_group: open { type: duration intervals: [day] sql_start: a ;; sql_end: b ;; }"
    assert edges(read(f"view: t {{ {group} }}")) == {"t.a > p.t.days_open", "t.b > p.t.days_open"}


def test_a_name_that_only_the_viewer_gives_is_a_gap(read):
    rows = read(
        "view: t { parameter: k { type: unquoted } dimension: x { sql: ${TABLE}.{% parameter k %} ;; } }"
    )
    assert (edges(rows), gaps(rows)) == ({"t.* > p.t.x"}, {"p.t.x dynamic_sql"})


def test_derived_tables_are_seen_through(read):
    rows = read(
        ORDERS
        + """
        view: by_sql {
          derived_table: { sql: select user_id, sum(cents) as spent from ${orders.SQL_TABLE_NAME}
            where paid group by 1 ;; }
          dimension: spent {}
        }
        view: native {
          derived_table: { explore_source: orders {
            column: t { field: orders.total } derived_column: twice { sql: t * 2 ;; } } }
          dimension: twice {}
        }""",
        "explore: orders {}",
    )
    assert sources(rows, "by_sql.spent") == {"s.orders.cents"}
    assert "s.orders.paid" in sources(rows, "by_sql.*", "indirect")
    assert sources(rows, "native.twice") == {"p.orders.total"}


def test_extends_copies_and_refinements_apply_in_order(read):
    rows = read(
        "view: base { extension: required dimension: x { sql: ${TABLE}.old ;; } dimension: kept {} }"
        "view: v { extends: [base] sql_table_name: @{SCHEMA}.t ;; }",
        manifest='constant: SCHEMA { value: "s" }',
        b="view: +v { dimension: x { sql: ${TABLE}.first ;; } }",
        c='view: +v { dimension: x { sql: ${TABLE}.last ;; } dimension: kept { label: "Kept" } }',
    )
    assert edges(rows) == {"s.t.last > p.v.x", "s.t.kept > p.v.kept"}


def test_an_imported_project_is_read_from_beside_this_one(read, tmp_path):
    refinement = 'include: "//hub/v.view.lkml"\nview: +v { dimension: x {} }'
    assert gaps(read(refinement)) == {"p.v.x unknown_field"}
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub/v.view.lkml").write_text('include: "/hub/base.view.lkml"')
    (tmp_path / "hub/base.view.lkml").write_text("view: v { sql_table_name: s.t ;; }")
    assert edges(read(refinement)) == {"s.t.x > p.v.x"}


def test_a_chart_takes_its_fields_filters_and_only_the_joins_that_it_needs(read):
    rows = read(
        ORDERS,
        "explore: orders { join: buyer { from: users sql_on: ${orders.user_id} = ${buyer.id} ;; } }",
        """
        - dashboard: d
          elements:
          - {title: A, model: m, explore: orders, fields: [orders.total], listen: {Who: buyer.name}}
          - {title: B, model: m, explore: orders, fields: [twice], dynamic_fields: [
              {table_calculation: twice, expression: "${orders.total} * 2"}]}
          - {title: C, model: m, explore: orders, fields: [orders.gone]}
          - {title: Words, type: text}
        """,
    )
    assert sources(rows, "d.A") == sources(rows, "d.B") == {"p.orders.total"}
    assert sources(rows, "d.A", "indirect") == {"p.users.name", "p.orders_explore.buyer"}
    assert sources(rows, "d.B", "indirect") == set()
    assert sources(rows, "orders_explore.buyer", "indirect") == {"p.orders.user_id", "p.users.id"}
    assert gaps(rows) == {"p.d.C unknown_field"}


@pytest.mark.parametrize(
    "bad", ["dimension: bad { sql: 1 + ( ;; }", "dimension: bad { sql: a }", "dimension: bad { ?? \n}"]
)
def test_a_bad_field_is_a_gap_and_the_rest_is_read(read, bad):
    rows = read(f"view: t {{\n dimension: a {{}}\n {bad}\n dimension: z {{}}\n}}")
    assert {"t.a > p.t.a", "t.z > p.t.z"} <= edges(rows)
    assert gaps(rows) == {"p.t.bad not_followed"}


def test_a_dashboard_that_is_not_yaml_is_a_gap(read):
    assert gaps(read(ORDERS, dashboard="- dashboard: [")) == {"p.d.* not_followed"}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"views": "view: a { extends: [b] } view: b { extends: [a] }"}, "is a cycle"),
        ({"views": "view: a {" + "x: {" * 5_000}, "nested past"),
        ({"views": DOUBLING}, "past 1 MB"),
        ({"views": WIDE + "".join(f"view: v{n} {{ extends: [wide] }}" for n in range(700))}, "over 300,000"),
        (
            {
                "views": "view: v { dimension: x { sql: " + "@{A}" * 10_000 + " ;; } }",
                "manifest": f'constant: A {{ value: "{"a" * 10_000}" }}',
            },
            "too much text",
        ),
        (
            {
                "views": "view: v {"
                + "".join(f"dimension: d{n} {{ sql: {BRANCHES} ;; }}" for n in range(40))
                + "}"
            },
            "too much text",
        ),
        ({"dashboard": "- " * 500 + "x"}, "too deep"),
        ({"dashboard": "- &a [x]\n" + "- *a\n" * 500}, "aliases"),
        ({"dashboard": "- {dashboard: a, extends: b}\n- {dashboard: b, extends: a}"}, "cycle"),
    ],
)
def test_hostile_files_are_refused(read, files, said):
    with pytest.raises(HarvesterError, match=said):
        read(**files)


def test_liquid_branches_add_up_and_do_not_multiply(read):
    choices = " + ".join(f"{{% if x %}} a{n} {{% else %}} b{n} {{% endif %}}" for n in range(40))
    assert len(edges(read(f"view: t {{ dimension: x {{ sql: {choices} ;; }} }}"))) == 80
