"""Whose filters a proposal gives other constants. The lake has only a keyed digest of them for each run."""

from collections import defaultdict
from contextlib import suppress

from harvester.errors import HarvesterError
from harvester.harvest.scripts import statement_rows
from harvester.lake.key import find_key
from harvester.lake.reader import Reader
from harvester.masking.shaper import Shaper
from harvester.preview.proposal import Proposal
from harvester.sql_files import load_queries

_VARYING = 3  # runs in a row with other constants each


def with_new_constants(
    reader: Reader, proposal: Proposal, system: str, dialect: str
) -> tuple[set[str], bool]:
    """The writers among its scripts, and whether all could be told. That takes the key of their digests."""
    key = None
    with suppress(HarvesterError):
        key = find_key(reader.store)
    query = load_queries(__file__, "constants.sql")["marks"]
    values = {"system": system, "most": _VARYING, "in_two_forms": proposal.in_two_forms}
    stored = reader.db.execute(query, values).fetchall()
    known = {writer: marks for writer, marks in stored if len(set(marks)) < _VARYING}
    marked = [script for script in proposal.scripts if script.writer in known and not script.problem]
    scripts = [script for script in marked if key and known[script.writer][0] >> 32 == key.id]
    if not (key and scripts):
        return set(), not marked
    shaper = Shaper(reader.db, "(FROM store.skeletons LIMIT 0)", key={"key": key.secret, "key_id": key.id})
    rows = statement_rows(scripts, dialect, "")
    shaped = shaper.shape(rows.append_column("place", [range(len(rows))]), dialect)
    proposed = defaultdict(set)
    for row in shaped.select(["writer", "filter_mark"]).drop_null().to_pylist():
        proposed[row["writer"]].add(row["filter_mark"])
    return {writer for writer, marks in proposed.items() if known[writer][0] not in marks}, len(
        scripts
    ) == len(marked)
