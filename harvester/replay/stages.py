"""Stages that belong to one user or to one session, and so must not join the lineage of all."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from harvester.lineage.model import Create, Edge, Effect, Write
from harvester.names import is_temporary
from harvester.replay.recorded_names import tables_in
from harvester.replay.sessions import NameResolver

_USER_STAGE = "@~"
# Snowflake's clients make these anew for each load. Their CREATE may have a bound name, or precede the log.
_OF_A_CLIENT = re.compile(r"@(?:.*\.)?(?:SNOWPARK_TEMP_STAGE|__WRITE_PANDAS_STAGE)_\w+", re.IGNORECASE)


def with_own_stages(effects: tuple[Effect, ...], user: str | None, names: NameResolver) -> tuple[Effect, ...]:
    stages = [name for group in tables_in(effects) for name in group if name.startswith("@")]
    unmade = {
        name for name in stages if _OF_A_CLIENT.fullmatch(name) and not is_temporary(names.stored(name))
    }
    if not unmade and _USER_STAGE not in stages:
        return effects

    def owned(name: str | None) -> str | None:
        return _USER_STAGE + (user or "") if name == _USER_STAGE else name

    def changed(effect: Effect) -> Iterator[Effect]:
        if not isinstance(effect, Write):
            yield effect
            return
        if effect.table in unmade:
            yield Create(effect.table, (), complete=False, temporary=True)
        edges = (
            Edge(None, None, edge.column, "input")
            if edge.source_table in unmade
            else edge._replace(source_table=owned(edge.source_table))
            for edge in effect.edges
            if edge.kind == "direct" or edge.source_table not in unmade
        )
        yield replace(effect, table=owned(effect.table), edges=frozenset(edges))

    return tuple(new for effect in effects for new in changed(effect))
