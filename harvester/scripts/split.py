"""A file into statements, and a statement into the plain ones that it runs."""

import re
from collections.abc import Iterator

from harvester.dialects import rules
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.clients import batches
from harvester.scripts.dynamic import constant_sql
from harvester.scripts.lexer import uncommented
from harvester.scripts.script import Part, ScriptWalk, body_lexicon, without_options

MAX_QUOTING = 8  # SQL in a string in a string…

_PLAIN_START = re.compile(r"(?:select|with|insert|create|merge|update|delete|drop|alter|truncate)\s", re.I)


def split_statements(text: str, dialect: str) -> list[str]:
    """The top-level statements, without their semicolons. Blocks stay whole, and a client's lines go."""
    lexicon = rules(dialect).lexicon
    walks = (
        ScriptWalk(batch, lexicon, is_file=True) for batch in batches(text.removeprefix("\ufeff"), lexicon)
    )
    return [sql for walk in walks for sql, _ in walk.statements()]


def split_script(text: str, dialect: str) -> list[Part]:
    """The plain statements that `text` runs or may run, in order."""
    lexicon = rules(dialect).lexicon
    sql = uncommented(text, lexicon).strip().rstrip(";")
    if ";" not in sql and "\\" not in sql and _PLAIN_START.match(sql) and lexicon.scripting != "batches":
        return [Part(sql)]
    return list(parts_of(ScriptWalk(text.removeprefix("\ufeff"), lexicon), lexicon))


def parts_of(walk: ScriptWalk, lexicon: Lexicon, outer: Part | None = None, depth: int = 0) -> Iterator[Part]:
    """With the SQL of a constant string in the place of its EXECUTE, which is `outer` to it."""
    for _, parts in walk.statements():
        for part in parts:
            if outer:
                part = Part(part.sql, part.conditional or outer.conditional, outer.guard)
            inner = constant_sql(part.sql, lexicon) if depth < MAX_QUOTING else None
            if inner is None:
                yield part
            else:
                yield from parts_of(
                    ScriptWalk(without_options(inner), body_lexicon(lexicon)), lexicon, part, depth + 1
                )
