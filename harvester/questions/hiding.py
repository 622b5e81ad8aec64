"""Whether a gap that lists no sources could hide the read of a table that its statement does not name."""

import re

from harvester.questions.gaps import Gap

# With these the whole text is at hand.
_WHOLE = {"legacy_sql", "outcome_unknown", "stray_time", "unknown_name", "no_writer"}
_WHOLE |= {"unknown_column", "ambiguous_column", "schema_unknown"}
# Details of gaps in which the unknown is no table of the system. RESULT_SCAN's query is logged by itself.
_NO_TABLE = re.compile(
    r"""the\ table\ function\ (result_scan|validate|infer_schema|external_query|aclexplode|_?pg_\w+
        |read_(kafka|kinesis|pubsub|pulsar|statestore|state_metadata))
    | (an\ export's\ location|a\ column's\ name|a\ variable's\ name|a\ name\ or\ key)\ is\ .*
    | its\ rows\ are\ kept\ by\ another\ system | it\ was\ restored\ to\ an\ earlier\ version""",
    re.VERBOSE,
)
_ONLY_VALUES = re.compile(r"(?is)\s*insert\s+into\s+[^\s(]+\s*(\([^()]*\))?\s*values\b(?!.*(\bselect\b|;))")
_ONLY_TARGET_COMPUTED = re.compile(
    r"""\s* (insert|create|drop|truncate|delete|update|merge|copy)\s+
    ((overwrite|into|or|replace|temp|temporary|transient|table|view|if|not|exists|from)\s+)*
    identifier\s*\([^()]*\) (?!.*(\b(identifier|table)\s*\(|;\s*\S))""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_HIDE_READERS = ("history_unreadable", "history_lost", "catalog_unreadable")


def hides_any_table(gap: Gap, text: str | None, is_whole: bool) -> bool:
    """`text` is the statement's template, or the name that a source's gap is about."""
    detail = gap.detail or ""
    if gap.affects == "source":
        return not text and gap.reason in _HIDE_READERS
    if not text:
        return True
    match gap.reason:
        case "too_complex":  # a detail with a colon is about a routine's body
            return not is_whole or ":" in detail
        case "not_understood":
            return detail.startswith("its end did not read as SQL")
        case "text_cut_off":
            return not _ONLY_VALUES.match(text)
        case "dynamic_sql":
            return not (_NO_TABLE.fullmatch(detail) or _ONLY_TARGET_COMPUTED.match(text))
        case "sources_unknown":
            function = re.escape(detail.removeprefix("the table function "))
            is_supplied = re.search(rf"(?i)\b(information_schema|pg_catalog|sys)\.{function}\s*\(", text)
            return not (_NO_TABLE.fullmatch(detail) or is_supplied)
    return gap.reason not in _WHOLE
