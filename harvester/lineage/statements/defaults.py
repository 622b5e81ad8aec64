"""Statements that change a session's default database, schema or search path."""

from harvester.lineage.model import Use
from harvester.lineage.parsing.tokens import Tokens, parse_name
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements.effects import EffectBuilder
from harvester.masking.literals import is_masked
from harvester.names import join

_MASKED_DEFAULT = ("dynamic_sql", "a default schema is not in the stored text")


def reset(tokens: Tokens, builder: EffectBuilder) -> None:
    """RESET and DISCARD."""
    if tokens.word() in ("SEARCH_PATH", "ALL"):
        builder.effects.append(Use(resets=True))


def set_config(tokens: Tokens, builder: EffectBuilder) -> None:
    """Each set_config('search_path', …) in the list of a SELECT is a SET."""
    tokens.skip()
    for item in tokens.split():
        item.take("PG_CATALOG", ".")
        if not (item.take("SET_CONFIG") and item.sees("(")):
            continue
        setting, value, local = item.group().split()
        if setting.string() != "search_path":
            continue
        path = value.string()
        if path is None or is_masked(path) or value.find("||") is not None:
            builder.unseen(*_MASKED_DEFAULT)
        else:
            builder.effects.append(Use(search_path=tuple(_path_entries(path)), local=local.sees("TRUE")))


def _path_entries(path: str) -> list[str]:
    return [name for entry in path.split(",") if (name := entry.strip().strip('"'))]


def set_default(tokens: Tokens, builder: EffectBuilder, local: bool) -> bool:
    """The many ways to change the default database or schema."""
    while tokens.take_any("@", "@@"):
        pass
    setting = tokens.take_any("SEARCH_PATH", "SCHEMA", "DATASET_ID", "DATASET_PROJECT_ID", "CATALOG")
    if not setting or (builder.rules.set_assigns_variables and tokens.word(-2) not in ("@", "@@")):
        return False
    tokens.take_any("=", "TO")
    if setting == "SEARCH_PATH" and tokens.sees("DEFAULT"):
        builder.effects.append(Use(local=local, resets=True))
        return True
    entries: list[str] = []
    for entry in tokens.split():
        if entry.sees("DEFAULT"):
            entries.append(builder.rules.default_schema or "")
        elif (text := entry.string()) is not None:
            if is_masked(text):
                builder.unseen(*_MASKED_DEFAULT)
                return True
            entries += _path_entries(text) or [""]
        else:
            entries.append(join(builder.names.spell(entry.name())))
    if setting in ("DATASET_PROJECT_ID", "CATALOG"):
        builder.effects.append(Use(database=entries[0]))
    else:
        builder.effects.append(Use(search_path=tuple(filter(None, entries)), local=local))
    return True


def use(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.word() in ("ROLE", "WAREHOUSE", "SECONDARY") and tokens.end - tokens.at > 1:
        return
    kind = tokens.take_any("DATABASE", "SCHEMA", "CATALOG", "NAMESPACE") if tokens.end - tokens.at > 1 else ""
    rules, text = builder.rules, tokens.string()
    try:
        parts = builder.names.spell(tokens.name() if text is None else parse_name(text, rules))
    except Unresolved as unknown:  # wherever the session is now, it is not where it was
        builder.unseen(unknown.reason, unknown.detail)
        builder.effects.append(Use(None if kind == "SCHEMA" else "", resets=True))
        return
    if len(parts) > 1:
        builder.effects.append(Use(parts[-2], (parts[-1],)))
    elif kind == "CATALOG" or (kind in ("DATABASE", "") and rules.bare_use == "database"):
        builder.effects.append(Use(parts[0], (rules.entry_schema,) if rules.entry_schema else None))
    elif not rules.has_schemas and not builder.names.has_database_level():
        builder.effects.append(Use(database=parts[0]))
    else:
        builder.effects.append(Use(search_path=(parts[0],)))
