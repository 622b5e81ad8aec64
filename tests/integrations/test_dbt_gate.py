"""`check` of a dbt pull request: which tables it is about, and what a reviewer is shown."""

from contextlib import chdir

import pytest

from tests.integrations.workspace import harvest, rows, write, write_csv
from tests.support.artifacts import artifact, at, catalog, data_test, logged, manifest, model
from tests.support.cli import cli

NEWER = " and day > (select max(day) from {})"
SQL = {
    "people": "select id, email, phone from dw.raw.people",
    "sales": "select id, day, price - discount as net from dw.raw.orders where status = 'paid'",
    "totals": 'select day, sum(net) as revenue from "dw"."{}"."sales" group by day',
    "facts": "select id, day from dw.raw.orders where price > 0",
}
BOARD = {"exposure.shop.board": {"owner": {"name": "cfo"}, "depends_on": {"nodes": ["model.shop.totals"]}}}


def project(into, *more, newer=NEWER, **edits):
    sql = {name: text.replace(*edits.get(name, ("", ""))).format(into) for name, text in SQL.items()}
    raw = f"{sql['facts']} {{% if is_incremental() %}}{newer.format('{{ this }}')}{{% endif %}}"
    compiled = sql["facts"] + newer.format('"dw"."marts"."facts"') * (into == "marts")
    nodes = (
        model("people", sql["people"], into=into, materialized="view", schema="marts"),
        model("sales", sql["sales"], into=into, schema="marts"),
        model("totals", sql["totals"], "sales", into=into, schema="marts", meta={"owner": "finance"}),
        model("facts", compiled, into=into, raw=raw, materialized="incremental", schema="marts"),
    )
    return manifest(into, *nodes, *more, written_at=at(3), exposures=BOARD)


def build(name, schema, user, target, sql=None):
    text = f"create table dw.{schema}.{name} as {sql or SQL[name].format(schema)}"
    return logged(text, 2, user, f"model.shop.{name}", target)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("gate")):
        log = [
            build("sales", "marts", "dbt", "prod"),
            build("sales", "ann", "ann", "dev"),
            build("feed", "ann", "ann", "dev", "select status, email from dw.raw.people, dw.raw.orders")
            | {"timestamp": at(4)},
            logged("select net from dw.ann.sales, dw.ann.feed", 4, "ann"),
            logged("select revenue from dw.marts.totals", 4, "bi"),
            logged("insert into dw.ops.x select frum from dw.marts.totals where and", 4),
            logged("select 1 from dw.marts.people where email is null", 4, node="test.shop.filled"),
        ]
        harvest(write_csv("log.csv", log), "--dialect", "postgres")
        inputs = {"raw.people": "id email phone", "raw.orders": "id day price discount status"}
        catalog("marts", inputs, at(1))
        harvest(project("marts"))
    return folder / "lake"


def check(lake, path, expect=0):
    return cli("check", path, "--lake", lake, "--format", "json", expect=expect).json


def breaks(lake, path):
    found = check(lake, path, expect=1)["breaks"]
    return {(one["table_name"], one["column_name"], one["reason"]) for one in found}


def test_an_unchanged_project_shows_nothing(lake):
    assert {key for key, value in check(lake, project("ci")).items() if value} == {"passed"}


def test_an_edit_to_what_ci_does_not_compile_still_shows(lake):
    [review] = check(lake, project("ci", newer=NEWER.replace(">", ">=")))["reviews"]
    assert review["table_name"] == "dw.marts.facts"


def test_changed_logic_is_shown_with_its_constants_and_whom_it_reaches(lake):
    change = project("ci", sales=("- discount", "+ discount * 1.23456"))
    answer = check(lake, change)
    assert [gap["table_name"] for gap in answer["gaps"]] == ["dw.ops.x"]
    [review] = answer["reviews"]
    assert review == {
        "system": "postgres",
        "table_name": "dw.marts.sales",
        "column_name": "net",
        "field": None,
        "before": ["price - discount"],
        "after": ["price + discount * 1.23456"],
        "columns": ["dw.marts.totals.revenue"],
        "tables": ["dw.marts.totals"],
        "exposures": ["exposure.shop.board"],
        "owners": ["cfo", "finance"],
        "readers": ["bi"],
        "links": [["dw.marts.sales", "dw.marts.totals"], ["dw.marts.totals", "exposure.shop.board"]],
    }
    comment = cli("check", change, "--lake", lake, "--format", "markdown").stdout
    assert comment.startswith("### The lineage check passed.\n\n```mermaid\nflowchart LR\n")
    assert "  n1 --> n2\n" in comment
    assert "  - owners: `cfo, finance`" in comment
    assert comment.count("price + discount * 1.23456") == 2


def test_a_filters_new_constant_is_shown_and_not_stored(lake):
    [review] = check(lake, project("ci", sales=("paid", "refunded")))["reviews"]
    assert (review["before"], review["after"]) == (["status = ?"], ["status = 'refunded'"])
    assert review["readers"] == ["bi"]
    assert not any(b"refunded" in file.read_bytes() for file in lake.rglob("*") if file.is_file())


def test_a_test_is_a_reader_only_while_it_names_the_column(lake):
    def change(*test):
        return project("ci", *test, people=("email, ", ""))

    check(lake, change())
    check(lake, change(data_test("filled", "people", None, "select 1 from people where id is null")))
    kept = data_test("filled", "people", None, "select 1 from people where email is null")
    assert breaks(lake, change(kept)) == {("dw.marts.people", "email", "still_read")}
    never_run = data_test("other", "people", "email")
    assert breaks(lake, change(never_run)) == {("dw.marts.people", "email", "still_used")}


def test_a_model_is_judged_where_production_will_put_it(lake):
    write("harvester.yaml", "tags: {pii: [raw.people.email]}\ncheck: {forbidden: {pii: ['dw.share.*']}}")
    feed = model("feed", "select email from dw.raw.people", into="ci", schema="share")
    assert breaks(lake, project("ci", feed)) == {("dw.share.feed", "email", "forbidden_tag")}
    moved = model("people", SQL["people"], into="ci", schema="share")
    assert breaks(lake, project("ci", moved)) == {("dw.share.people", "email", "forbidden_tag")}


def test_a_rename_breaks_a_dbt_view_and_a_copy_is_no_user(lake):
    write("a.sql", "alter table dw.raw.people rename column phone to mobile")
    assert breaks(lake, "a.sql") == {("dw.raw.people", "phone", "still_used")}
    write("a.sql", "alter table dw.raw.orders drop column discount")
    assert [one["related"] for one in check(lake, "a.sql", 1)["breaks"]] == [["dw.marts.sales.net"]]
    write("a.sql", "alter table dw.raw.people drop column email")
    assert [one["related"] for one in check(lake, "a.sql", 1)["breaks"]] == [["dw.marts.people.email"]]


def test_a_copy_stays_in_an_audit(lake):
    copies = cli("audit", "orders.discount", "--lake", lake, "--format", "json").json["copies"]
    assert ("dw.ann.sales", "dw.marts.sales") in {(one["table_name"], one["copy_of"]) for one in copies}


def test_where_production_cannot_be_told_every_candidate_is_judged():
    log = [build("people", name, name, "dev") for name in ("a", "b")]
    log += [logged(f"select email from dw.{name}.people", 3, "bi") for name in ("a", "b")]
    harvest(write_csv("log.csv", log), "--dialect", "postgres")
    change = manifest("ci", model("people", "select id from dw.raw.people", into="ci"))
    assert breaks("lake", change) == {(f"dw.{name}.people", "email", "still_read") for name in ("a", "b")}


def test_a_comment_fits_on_github():
    def wide(sign):
        name = "é" * 60
        columns = (f"{f' {sign} '.join([name] * 4)} as {name}{n}" for n in range(130))
        return manifest("target", model("wide", f"select {', '.join(columns)} from dw.raw.t"))

    harvest(wide("+"))
    comment = cli("check", wide("-"), "--lake", "lake", "--format", "markdown").stdout
    assert len(comment.encode()) < 65_536
    assert comment.endswith("`--format json` has it all.\n")
    assert comment.count("```") % 2 == 0


def test_a_comment_says_that_a_change_may_lie_beyond_a_cut():
    def long(sign):
        return manifest("target", model("long", f"select {'price + ' * 70}a {sign} b as v from dw.raw.t"))

    harvest(long("+"))
    assert "  - cut: " in cli("check", long("-"), "--lake", "lake", "--format", "markdown").stdout


def test_a_model_that_has_run_with_other_sql_since_its_manifest_is_judged():
    old = model("people", "select id from dw.raw.people")
    harvest(manifest("target", old, written_at=at(1)))
    rebuild = build("people", "marts", "dbt", "prod")
    harvest(write_csv("log.csv", [rebuild, logged("select email from dw.marts.people", 3, "bi")]))
    assert breaks("lake", "target") == {("dw.marts.people", "email", "still_read")}


def events(
    into, part="kind = 'click' and id > (select max(id) from {{ this }})", staged="id, kind", **config
):
    """An incremental model over a view. Only production compiles its part."""
    relation = f'"dw"."{into}"."{{}}"'.format
    sql = "with e as (select id from {} {}) select * from e".format
    raw = sql("{{ ref('staged') }}", f"{{% if is_incremental() -%}} where {part} {{%- endif %}}")
    where = f"where {part.replace('{{ this }}', relation('events'))}" * (into == "marts")
    compiled = sql(relation("staged"), where)
    return (
        model("staged", f"select {staged} from dw.raw.log", into=into, materialized="view"),
        model("events", compiled, "staged", into=into, raw=raw, materialized="incremental", **config),
    )


def test_the_incremental_part_is_judged_though_ci_does_not_compile_it(monkeypatch):
    harvest(manifest("target", *events("marts")))
    view = "kind = 'view' and id > (select max(id) from {{ this }})"
    [review] = check("lake", manifest("ci", *events("ci", view)))["reviews"]
    assert review["after"] == ["kind = 'view'"]
    by_macro = view.replace("'view'", "{{ var('kind') }}")
    [warning] = check("lake", manifest("ci", *events("ci", by_macro)))["warnings"]
    assert warning["reason"] == "partly_compiled"
    assert breaks("lake", manifest("ci", *events("ci", by_macro, "id"))) == {
        ("dw.marts.staged", "kind", "still_used")
    }
    monkeypatch.delenv("HARVESTER_KEY")
    [warning] = check("lake", manifest("ci", *events("ci", view)))["warnings"]
    assert warning["reason"] == "constants_not_compared"


def test_a_logged_first_build_is_compared_as_one():
    builds = [
        build("staged", "marts", "dbt", "prod", "select id, kind from dw.raw.log"),
        build("events", "marts", "dbt", "prod", "with e as (select id from dw.marts.staged) select * from e"),
    ]
    harvest(write_csv("log.csv", builds), "--dialect", "postgres")
    answer = check("lake", manifest("ci", *events("ci", unique_key="id")))
    assert {key for key, value in answer.items() if value} == {"passed"}


def test_a_new_column_of_an_incremental_model_needs_a_full_refresh(lake):
    [warning] = check(lake, project("ci", facts=("id, day", "id, day, price")))["warnings"]
    assert (warning["reason"], warning["related"]) == ("needs_full_refresh", ["price"])


def test_a_test_of_a_whole_table_or_of_a_relationship_uses_columns(lake):
    single = data_test("single", "people", None, "select 1 from people where phone = 'email'")
    check(lake, project("ci", single, people=("email, ", "")))
    key, far = data_test("far", "sales", "id")
    far["depends_on"]["nodes"].append("model.shop.people")
    far["test_metadata"] = {"kwargs": {"field": "id"}}
    assert breaks(lake, project("ci", single, (key, far), people=("id, email, phone", "email"))) == {
        ("dw.marts.people", name, "still_used") for name in ("id", "phone")
    }


def test_seeds_and_sources_are_part_of_a_change():
    def change(folder, header, table="people"):
        seed = {"relation_name": f'"dw"."{folder}"."codes"', "original_file_path": write("codes.csv", header)}
        sql = f'select c.label, p.email from {seed["relation_name"]} c, "dw"."raw"."{table}" p'
        key, node = model("labelled", sql, into=folder)
        node["depends_on"]["nodes"] = ["seed.shop.codes", "source.shop.raw.people"]
        sources = {"source.shop.raw.people": {"relation_name": f'"dw"."raw"."{table}"'}}
        return manifest(folder, (key, node), ("seed.shop.codes", seed), sources=sources)

    catalog("marts", {"marts.codes": "code label", "raw.people": "id email", "raw.people_v2": "id"})
    harvest(change("marts", "code,label"))
    assert ("dw.marts.codes", "label", "still_used") in breaks("lake", change("ci", "code,title"))
    assert breaks("lake", change("ci", "code,label", "people_v2")) == {
        ("dw.marts.labelled", "email", "not_understood")
    }


def test_an_old_gap_fails_only_a_change_that_could_hide_in_it():
    def change(folder, columns):
        joined = f'select *, p.id as person from dw.raw.unlisted, "dw"."{folder}"."people" p'
        people = model("people", f"select {columns} from dw.raw.people", into=folder)
        return manifest(
            folder, people, model("wide", joined.replace("*", "unlisted.*"), "people", into=folder)
        )

    harvest(change("marts", "id, email"))
    assert [gap["table_name"] for gap in check("lake", change("ci", "id, email, phone"))["gaps"]] == [
        "dw.marts.wide"
    ]
    assert breaks("lake", change("ci", "id")) == {("dw.marts.wide", None, "not_understood")}


def test_a_failed_build_leaves_skipped_models_as_they_were():
    def deploy(day, *nodes):
        harvest(manifest("target", *nodes, written_at=at(day)))

    people = model("people", "select id, email from dw.raw.people")
    contacts = model("contacts", "select email from dw.marts.people", "people")
    deploy(1, people, contacts)
    skipped = [
        (key, node | {"compiled_code": None}) for key, node in (contacts, model("new", "select 1 as x"))
    ]
    results = [{"unique_id": key, "status": "skipped"} for key, _ in skipped]
    artifact("target/run_results.json", "run-results/v6", results=results)
    deploy(2, people, *skipped)
    assert rows("SELECT table_name, reason FROM gaps") == [("dw.marts.new", "not_compiled")]
    # A source's test may fail, and then no model is compiled.
    skipped.append((people[0], people[1] | {"compiled_code": None}))
    results.append({"unique_id": people[0], "status": "skipped"})
    artifact("target/run_results.json", "run-results/v6", results=results)
    deploy(3, *skipped)
    assert rows("SELECT table_name, reason FROM gaps") == [("dw.marts.new", "not_compiled")]
    write("a.sql", "alter table dw.marts.people drop column email")
    assert breaks("lake", "a.sql") == {("dw.marts.people", "email", "still_used")}


def test_a_relation_in_a_string_is_no_change_on_snowflake():
    def compiled(schema):
        a, b = (f"DW.{schema}.{name}" for name in "ab")
        nodes = (
            model("a", "select id from raw.app.t"),
            model("b", f"select id, '{a}' || id as origin from {a}", "a"),
        )
        named = (
            (key, node | {"relation_name": name}) for (key, node), name in zip(nodes, (a, b), strict=True)
        )
        file = manifest(schema, *named) / "manifest.json"
        file.write_text(file.read_text().replace('"postgres"', '"snowflake"'))
        return file

    build = "create table DW.marts.b as select id, 'DW.marts.a' || id as origin from DW.marts.a"
    harvest(compiled("marts"))
    harvest(write_csv("log.csv", [logged(build, 3, node="model.shop.b")]))
    assert len(rows("SELECT DISTINCT expression FROM edge_history WHERE target_column = 'ORIGIN'")) == 1
    assert {key for key, value in check("lake", compiled("ci")).items() if value} == {"passed"}


def test_a_model_with_no_rows_keeps_what_hooks_wrote_unless_the_change_empties_it():
    log = [
        logged("insert into dw.marts.books (id) select id from dw.raw.runs", 1),
        build("people", "marts", "dbt", "prod"),
    ]
    harvest(write_csv("log.csv", log), "--dialect", "postgres")
    empty = "select 1 as id, 'x' as email where 1 = 0"
    change = manifest("ci", *(model(name, empty, materialized="incremental") for name in ("books", "people")))
    assert {edge["target_table"] for edge in check("lake", change)["removed"]} == {"dw.marts.people"}
