import pytest

from tests.support.answers import ask, names, short
from tests.support.lakes import Warehouse


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("leaky"))
    run = warehouse.run
    run("create table people (id int, email text, city text)", at="2026-03-01")
    run(
        "create table kept as select id, email from people",
        "create table hashed as select md5(email) as digest from kept",
        "create table counted as select count(distinct email) as n from people",
        "create table filtered as select id from people where email is not null",
        "create table passing as select email from people",
        "create table masked as select email from people",
        "create table edited (email text)",
        'insert into edited select email from people /* {"app": "dbt", "node_id": "model.edited"} */',
    )
    run("select email from masked", user="early")
    run("create table grandchild as select email as contact from passing", at="2026-03-03")
    run("select email from passing", user="ana")
    run("drop table passing", at="2026-03-05")
    run("create or replace table masked as select city as email from people")
    run('insert into edited select city from people /* {"app": "dbt", "node_id": "model.edited"} */')
    run("create or replace table kept as select id, email from people", at="2026-03-10")
    run("copy into 's3://bucket/out/' from (select email from kept)", user="sam")
    run("select email from masked", user="late")
    run("select * from kept", "select email from kept", user="bo")
    run("select email from kept", user="denied", status="failed")
    run("alter table people rename column email to mail", at="2026-03-20")
    warehouse.harvest()
    return warehouse


def by_name(answer):
    return {short(copy).removeprefix("public."): copy for copy in answer["copies"]}


def test_each_copy_has_its_form(leaky):
    copies = by_name(ask(leaky, "audit", "people.mail"))
    forms = {name: copies[name]["transform"] for name in ("kept.email", "hashed.digest", "counted.n")}
    assert forms == {"kept.email": "identity", "hashed.digest": "transformation", "counted.n": "aggregation"}
    assert not any(name.startswith("filtered") for name in copies)
    [unload] = [copy for copy in copies.values() if copy["unload"]]
    assert (unload["table_name"].rstrip("/"), unload["user_name"]) == ("s3://bucket/out", "sam")


def test_a_copy_since_dropped_counts_in_its_own_time(leaky):
    answer = ask(leaky, "audit", "people.mail", "--since", "2026-03-02", "--until", "2026-03-04")
    assert by_name(answer)["passing.email"]["held_until"] == "2026-03-05T00:00:00Z"
    assert not any(copy["unload"] for copy in answer["copies"])
    assert {(row["user_name"], short(row)) for row in answer["readers"]} == {
        ("ana", "public.passing.email"),
        ("etl", "public.passing.email"),
    }
    assert names(ask(leaky, "audit", "passing.email")["copies"]) == {"public.grandchild.contact"}


def test_copies_outlive_the_way_that_they_came_by(leaky):
    copies = by_name(ask(leaky, "audit", "people.mail", "--since", "2026-03-08"))
    assert {"grandchild.contact", "edited.email"} <= copies.keys()
    assert not {"passing.email", "masked.email"} & copies.keys()
    assert (copies["kept.email"]["refreshes"], copies["hashed.digest"]["refreshes"]) == (1, 0)


def test_a_read_counts_only_while_the_column_held_the_values(leaky):
    queries = {row["user_name"]: row["queries"] for row in ask(leaky, "audit", "people.mail")["readers"]}
    assert (queries["early"], queries["bo"]) == (1, 2)
    assert not {"late", "denied"} & queries.keys()


def test_it_says_what_the_log_covers(leaky):
    answer = ask(leaky, "audit", "people.mail", "--since", "2026-01-01")
    assert [gap["reason"] for gap in answer["gaps"]] == ["outside_log"]
    assert "covers 2026-03-01 00:00 to 2026-03-20 00:00" in leaky.cli("audit", "people.mail").stdout


def test_by_tag_through_views_and_stars(shop):
    answer = ask(shop, "audit", "--tag", "PII", "--config", shop.config)
    assert names(answer["copies"]) == {"staging.customers.email", "marts.contacts.address"}
    assert {row["user_name"] for row in answer["readers"]} == {"bo", "etl"}
    assert "reader," in shop.cli("audit", "raw.customers.email", "--format", "csv").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "a name or a tag"),
        (("--tag", "secret"), "The tags are: pii"),
        (("total", "--since", "2026-03-02", "--until", "2026-03-01"), "period is empty"),
    ],
)
def test_wrong_usage(shop, arguments, cause):
    assert cause in shop.cli("audit", *arguments, "--config", shop.config, expect=2).stderr


def test_pii_means_what_the_report_calls_personal_data(leaky):
    config = leaky.folder / "tags.yaml"
    config.write_text("tags: {gdpr_contact: [people.mail], gold: [people.id]}\n")
    copies = by_name(ask(leaky, "audit", "--tag", "pii", "--config", config))
    assert {"kept.email", "hashed.digest"} <= copies.keys()
    assert not {"counted.n", "kept.id"} & copies.keys()
