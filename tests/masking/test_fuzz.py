"""Any text can be split, masked and outlined, and RE2 reads it as Python does."""

import random

import pytest

from harvester.dialects import rules
from harvester.masking.mask import mask
from harvester.masking.messages import mask_message
from harvester.masking.outline import outline
from harvester.scripts.lexer import uncommented
from harvester.scripts.split import split_script, split_statements
from tests.support.texts import DIALECTS, log_rows, masking_cases, new_shaper

MARKS = "'\"`[]{}()(),,;;.:=-*/\\#@$?<>\n\t\r\x00\x01\x02\x06\x07é\u00a0ß\ufeff"
WORDS = """\'\'\' \"\"\" $$ $a$ -- /* */ // :// := :: -> |> << >> E' r' q'[ x' 'a' "a" 1 1.5 .5 0x1 1e5
    $1 a b.c select from where in ( values insert into update set merge using when matched then
    create view table procedure as begin end declare if else case for loop do while until execute immediate
    go delimiter copy stdin order by pivot interval password with join limit drop fetch
    returning let identifier"""
PIECES = [*MARKS, *WORDS.split(), "in (1, 2)", "order by 1"]


def random_texts(seed, count):
    rng = random.Random(seed)
    statements = [sql for _, sql, _ in masking_cases()]
    for _ in range(count):
        noise = "".join(rng.choice(PIECES) + rng.choice(["", " ", " "]) for _ in range(rng.randint(1, 14)))
        sql = rng.choice(["", *rng.sample(statements, 2)])
        yield sql[: rng.randint(0, len(sql))] + noise + rng.choice(["", sql[rng.randint(0, len(sql)) :]])


@pytest.mark.parametrize("dialect", ["", *DIALECTS])
def test_any_text_is_handled_and_grouping_gives_the_same_template(dialect):
    texts = list(random_texts(dialect, 200))
    shaper = new_shaper()
    shape_ids = shaper.shape(log_rows(texts), dialect)["shape_id"].to_pylist()
    templates = {shape["shape_id"]: shape["template"] for shape in shaper.new_shapes().to_pylist()}
    for text, shape_id in zip(texts, shape_ids, strict=True):
        assert templates[shape_id] == mask(text, dialect), text
        read = uncommented(text, rules(dialect).lexicon)  # the same, but for MySQL's /*!40001 … */
        assert all(statement in read for statement in split_statements(text, dialect)), text
        assert all(part.sql for part in split_script(text, dialect)), text
        outline(text, dialect)
        mask(text, dialect, keep_literals=True)
        mask_message(text)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_statements_joined_by_semicolons_split_apart_again(dialect):
    statements = [
        sql for own, sql, _ in masking_cases() if own == dialect and ";" not in sql and "note" not in sql
    ]
    statements += ["select ';' as a /* ; */ from t", "select 1"]
    assert split_statements(";\n".join(statements), dialect) == statements


# Each would take many minutes if a step were quadratic.
@pytest.mark.parametrize("piece", ["@", "/* ", "\\'", "in (1,", "into ", "password=", "select 1*(", "begin "])
def test_long_runs_of_one_piece(piece):
    text = "create " + piece * 20_000
    assert mask(text, "postgres").startswith("create")
    assert split_script(text, "bigquery")


@pytest.mark.parametrize("head", ["select ", "set a = ", "create user ", "Show ", "copy t from '"])
def test_long_runs_of_words_that_may_be_values(head):
    for piece in ('"a", ', 'f("a" ', "# a\n", "a@b.c ", "exec p a ", "a/", "a = b, ", "a "):
        assert mask(head + piece * 5_000 + "'" * head.endswith("'"), "", failed=True)
