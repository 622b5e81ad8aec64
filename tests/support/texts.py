"""SQL texts for the tests of masking: cases, and statements with a secret planted in them."""

import re
from itertools import product
from pathlib import Path

import duckdb
import pyarrow as pa

from harvester.masking.shaper import Shaper
from harvester.records import STATEMENTS

SECRET, SECRET_WORD, SECRET_NUMBER = "Zq7planted", "zqplanted", "8675309123"
DIALECTS = [
    "snowflake",
    "bigquery",
    "postgres",
    "redshift",
    "databricks",
    "trino",
    "duckdb",
    "mysql",
    "tsql",
    "oracle",
]


def masking_cases():
    lines = (Path(__file__).parents[1] / "masking/masking.txt").read_text().splitlines()
    lines = [line for line in lines if line and not line.startswith("#")]
    cases = [
        (*case.split(": ", 1), expected[3:]) for case, expected in zip(lines[::2], lines[1::2], strict=True)
    ]
    return [(dialect, sql, sql if template == "same" else template) for dialect, sql, template in cases]


def log_rows(texts, **columns):
    given = {"text": texts, **columns}
    return pa.table(
        {name: given.get(name, [None] * len(texts)) for name in STATEMENTS.names}, schema=STATEMENTS
    )


def new_shaper(keep_literals=False):
    return Shaper(duckdb.connect(config={"threads": 1}), None, keep_literals)


# In what follows, § is the secret.
_BACKSLASH = [r"'a\' §'", r"'§\\'"]
_DOLLAR = ["$$§$$", "$$ ' § $$"]
_POSTGRES = [*_DOLLAR, "$t$ $$ § $t$", r"E'\' §'", "U&'§'", "x'#'"]
_DOUBLE = ['"§"', '"\' §"', r'"\" §"']
_LITERALS = {
    "snowflake": [*_BACKSLASH, *_DOLLAR, "x'#'"],
    "bigquery": [*_BACKSLASH, *_DOUBLE, "''' ' § '''", '"""\n " § """', "r'§'", "b'§'", "rb'''§'''", "0x#"],
    "postgres": [*_POSTGRES, r"'\' || '§'", "#_000"],
    "redshift": [*_BACKSLASH, *_DOLLAR],
    "databricks": [*_BACKSLASH, *_DOUBLE, r"r'§\'", 'R"§"', "#L", "#.5BD"],
    "trino": ["U&'§'", "X'#'"],
    "duckdb": _POSTGRES,
    "mysql": [*_BACKSLASH, *_DOUBLE, "_utf8'§'", "0x#"],
    "tsql": ["N'§'", "$#", "0x#"],
    "oracle": ["q'[ ' § ]'", "nq'! ' § !'", "#f"],
}
_EVERY_LITERAL = ["'§'", "'a '' §'", "'-- §'", "'/* § */'", "'a\n§;'", "'a' '§'", "#", "-#.5", ".#", "#e3"]
_NESTED = ["/* /* a */ § */"]
_COMMENTS = {
    "snowflake": ["// §\n"],
    "bigquery": ["# §\n"],
    "mysql": ["# §\n", "/*! § */"],
    "postgres": [*_NESTED, "\n\\set a §\n"],
    **dict.fromkeys(("redshift", "databricks", "duckdb", "tsql"), _NESTED),
}
_EVERY_COMMENT = ["-- §\n", "-- it's §\r\n", "/* § */", "/* ' \n § **/", "/*+ § */", '/* {"why": "§"} */']
_PLACES = [
    "select ¤ from u",
    "select a from u where b in (¤, ¤) and url = ¤ and c like ¤ order by d = ¤",
    "select trim(a from ¤), object_construct('k', ¤), date_trunc('day', ¤), get(¤, 'k') from u",
    "insert into t values (1, ¤), (2, ¤)",
    "insert into t select concat(a, ¤), ¤ as b from u join v on v.k = ¤",
    "create view v as select ¤ as a from u where b = ¤",
    "update t set location = ¤, path = ¤",
    "merge into t using u on u.k = ¤ when not matched then insert (a) values (¤)",
    "create table t (a varchar(9) default ¤, check (location = ¤))",
    "create table t partition of u for values from (¤) to (¤)",
    "create policy p on t using (url = ¤)",
    "select set_config('app.user', ¤, false), a - ¤, element_at(m, ¤), map(¤, 1) from u",
    "call p(¤)",
    "set x = ¤",
    "execute immediate 'select 1' using a, ¤",
    "begin if a = ¤ then select ¤; end if; end",
    "selec ¤ form t ((",
]
_BROKEN = [
    "insert into t select 'it's §' from u",
    "select 'it's §, isn't it' from u",
    "select a from u where b = 'x and c = '%§%'",
    'select "a from u where b = \'§\' and "c" = 1',
    "insert into t select a from u where b = '§",
    "insert into t select a from u /* §",
    "execute immediate 'delete from t where a = ''§'' -- §'",
    "execute immediate 'delete from t where a = ''' || '§' || ''''",
    "execute immediate '§'",
    "create function f() returns text language python as 'return 1 # §'",
    "copy t from stdin;\n1\t§\n\\.",
    'insert into t (a) format JSONEachRow {"a": "§"}',
    "insert into t select a from u where b = \u2018the §\u2019 or c = \u201c§\u201d",
]
CREDENTIALS = [
    "create user u password = '§'",
    'alter user u set password = "§"',
    "alter role u with encrypted password §",
    "create user u identified by §",
    "create secret s (type s3, key_id '§', secret '§')",
    "create stage s url = 's3://b/p?token=§' credentials = (aws_key_id = '§' aws_secret_key = '§')",
    "copy into t from 's3://key:§/§@b/p' encryption = (master_key = '§')",
    "copy into 'azure://a.net/c?sig=§' from (select 1) credentials = (azure_sas_token = '§')",
    "copy t from 's3://b/p' credentials 'aws_access_key_id=§;aws_secret_access_key=§'",
    "copy t from program 'curl -u me:§ https://h/p'",
    "copy into t from s3://key:§@b/p?sig=§",
    "copy t from 'https://me:§?§@h/p'",
    "select * from parquet.`s3://key:§@b/p?sig=§`",
    "select * from parquet.`s3://key:§_12345678@b/p_20261101?sig=§`",
    "select * from read_csv('https://§@h/a.csv?sig=§#§')",
    "select * from dblink('host=h password=§', 'select 1') as t (a int)",
    "select pgp_sym_decrypt(a, '§') from u where password = '§'",
    "insert into t values ('https://h/p?key=§'), ('Server=h;Pwd=§')",
    "create subscription s connection 'host=h password=§' publication p",
    "create table t using jdbc options (url 'jdbc:oracle:thin:me/§@h:1521/d')",
    "attach 'dbname=d password=§' as d",
    "set fs.s3a.secret.key=§/§",
]
ERRORS = [
    "Numeric value '§' is not recognized",
    'invalid input syntax for type integer: "a" § "b"',
    "Bad int64 value: §",
    "Key (a)=(§, #) already exists.",
    "Failing row contains (#, §).",
    "Failed to open https://h/p?sig=§",
    "syntax error at or near '§",
]


def plant(text):
    numbered = text if "§" in text else text.replace("#", SECRET_NUMBER)
    return numbered.replace("§", SECRET).replace("(#", f"({SECRET_NUMBER}").replace("#)", f"{SECRET_NUMBER})")


def planted_statements(dialect):
    literals = [plant(literal) for literal in _EVERY_LITERAL + _LITERALS[dialect]]
    comments = [plant(comment) for comment in _EVERY_COMMENT + _COMMENTS.get(dialect, [])]
    places = _PLACES + ["select array[¤], [¤] from u"] * (dialect != "tsql")
    return [
        *(place.replace("¤", literal) for place, literal in product(places, literals)),
        *(f"{comment} insert into t (a) select a{comment}from u {comment}" for comment in comments),
        *(f"select 'a', {form[:-1]}" for form in literals + comments if holds_secret(form[:-1])),  # cut off
        *map(plant, _BROKEN + CREDENTIALS),
    ]


def leaky_statements(dialect, failed=False):
    """Those of tests/masking/leaks.txt. Their secret is a word of letters, as in a sentence."""
    _, *sections = re.split(
        r"\n\[([a-z ]+)\]\n", (Path(__file__).parents[1] / "masking/leaks.txt").read_text("utf-8")
    )
    return [
        line.replace("§", SECRET_WORD).replace("⏎", "\n")
        for labels, lines in zip(sections[::2], sections[1::2], strict=True)
        if (dialect or "generic") in labels.split() and (failed or "failed" not in labels)
        for line in lines.splitlines()
    ]


def holds_secret(value):
    text = str(value).lower()
    return SECRET.lower() in text or SECRET_WORD in text or SECRET_NUMBER in text
