"""Owners from a CODEOWNERS file."""

from harvester import Lake
from tests.support.artifacts import manifest, model

RULES = """
*                        @acme/data  # and not @nobody
/warehouse/models/money/ @acme/finance @ana
/models/                 @wrong
sql/*.sql                ops@example.invalid
sql/ddl.sql              @acme/admins
sql/free.sql
"""
FILES = {
    "ddl": "create table dw.ops.loads (id int); create table dw.ops.spare (id int)",
    "fill": "insert into dw.ops.loads select id from dw.raw.events",
    "free": "create table dw.ops.free as select 1 as id",
}


def test_a_table_gets_the_owner_of_its_model_or_file(tmp_path):
    repository = tmp_path / "analytics"
    for folder in (".git", ".github", "sql", "warehouse"):
        (repository / folder).mkdir(parents=True)
    (rules := repository / ".github/CODEOWNERS").write_text(RULES)
    (repository / "warehouse/dbt_project.yml").write_text("name: shop")
    for name, text in FILES.items():
        (repository / f"sql/{name}.sql").write_text(text)
    nodes = []
    for name, folder, config in (
        ("fees", "money", {}),
        ("visits", "web", {}),
        ("tax", "money", {"owner": "bo"}),
    ):
        key, node = model(name, "select id from dw.raw.events", meta=config)
        nodes.append((key, node | {"original_file_path": f"models/{folder}/{name}.sql"}))
    (tmp_path / "columns.sql").write_text(
        "create table dw.marts.tax (id int); create table dw.marts.fees (id int)"
    )
    (config := tmp_path / "harvester.yaml").write_text("codeowners: analytics/.github/CODEOWNERS")
    lake = Lake(tmp_path / "lake", config=config)
    inputs = manifest(tmp_path / "target", *nodes), repository / "sql"

    def owners():
        tables = (found for found in Lake(tmp_path / "lake").search("dw.").results if found.kind == "table")
        return {found.name.split(".")[-1]: found.owner for found in tables if found.owner}

    lake.harvest(*inputs, catalog=tmp_path / "columns.sql", dialect="postgres")
    expected = {
        "fees": "@acme/finance",
        "visits": "@acme/data",
        "tax": "bo",
        "loads": "ops@example.invalid",
        "spare": "@acme/admins",
    }
    assert owners() == expected
    assert set(lake.sql("select owner from catalog_columns")) == {("bo",), ("@acme/finance",)}

    rules.unlink()
    summary = lake.harvest(inputs[1])
    assert "cannot be read" in summary.notices[-1].message and not summary.found_news
    assert owners() == expected

    rules.write_text("/sql/free.sql @cy")
    assert lake.harvest(inputs[1]).found_news and owners() == {"tax": "bo", "free": "@cy"}

    # With none configured, the repository's own is found. It has no say on another's dbt project.
    config.write_text("{}")
    rules.write_text("* @di")
    (repository / "warehouse/dbt_project.yml").write_text("name: another")
    Lake(tmp_path / "lake", config=config).harvest(inputs[1])
    assert owners() == {"tax": "bo", "loads": "@di", "spare": "@di", "free": "@di"}
