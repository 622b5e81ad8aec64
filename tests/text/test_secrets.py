import pytest

from harvester.masking.mask import mask, mask_message
from tests.support.texts import CREDENTIALS, DIALECTS, ERRORS, holds_secret, plant, planted_statements


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_planted_secret_is_in_a_template(dialect):
    statements = planted_statements(dialect)
    assert all(map(holds_secret, statements))
    assert [sql for sql in statements if holds_secret(mask(sql, dialect))] == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_credentials_go_even_where_literals_are_kept(dialect):
    assert [sql for sql in CREDENTIALS if holds_secret(mask(plant(sql), dialect, keep_literals=True))] == []


@pytest.mark.parametrize("message", ERRORS)
def test_no_planted_secret_is_in_a_message(message):
    assert not holds_secret(mask_message(plant(message)))
