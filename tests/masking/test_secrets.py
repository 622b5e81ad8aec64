import pytest

from harvester.masking.mask import mask
from harvester.masking.messages import mask_message
from tests.support.texts import (
    CREDENTIALS,
    DIALECTS,
    ERRORS,
    holds_secret,
    leaky_statements,
    plant,
    planted_statements,
)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_planted_secret_is_in_a_template(dialect):
    statements = planted_statements(dialect)
    assert all(map(holds_secret, statements))
    assert [sql for sql in statements if holds_secret(mask(sql, dialect))] == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_credentials_go_even_where_literals_are_kept(dialect):
    assert [sql for sql in CREDENTIALS if holds_secret(mask(plant(sql), dialect, keep_literals=True))] == []


@pytest.mark.parametrize("failed", [False, True])
@pytest.mark.parametrize("dialect", ["", "spark", "hive", "clickhouse", *DIALECTS])
def test_no_planted_word_is_in_a_template_and_masking_again_changes_nothing(dialect, failed):
    templates = [mask(sql, dialect, failed=failed) for sql in leaky_statements(dialect, failed)]
    assert templates
    assert list(filter(holds_secret, templates)) == []
    assert [mask(template, dialect, failed=failed) for template in templates] == templates


@pytest.mark.parametrize(
    ("sql", "template"),
    [
        (
            'select "a", t."b", c "d" from "t" where e = "f"',
            'select "?", t."b", c "d" from "t" where e = "?"',
        ),
        ('update t set "a" = "b" where "c" is null', 'update t set "a" = "?" where "c" is null'),
        ('insert into t ("a") values ("b")', 'insert into t ("a") values ("?")'),
        ('with "c" ("a") as (select b from t) select "a" from "c"',) * 2,
    ],
)
def test_a_failed_statement_keeps_double_quotes_only_in_a_names_place(sql, template):
    assert (mask(sql, "postgres", failed=True), mask(sql, "postgres")) == (template, sql)


@pytest.mark.parametrize("message", ERRORS)
def test_no_planted_secret_is_in_a_message(message):
    assert not holds_secret(mask_message(plant(message)))
