"""What a query's tag and comments say of who ran it. Only the values of known keys are kept."""

import re
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa

from harvester.sql_files import load_queries

# The first that a query has wins. Letter case, `_`, `-` and `.` do not count.
KEYS = {
    "application": "application app app_name application_name tool requestor",
    "workbook": "workbook workbook_name workbook_id workbook_luid",
    "dashboard": "dashboard dashboard_name dashboard_title dashboard_id dashboard_luid dashboard_uuid "
    "looker_studio_report_id",
    "chart": "chart chart_name chart_id chart_uuid card card_name card_id worksheet worksheet_luid",
    "person": "person user_email end_user user user_name user_id user_luid looker_context_user_id",
}
_DBT = ("writer", "run_id", "dbt_target")
# How some tools start their comment or tag.
_LEADS = {
    "Looker": "^Looker Query Context|looker-context-user_id",
    "Tableau": r"""^[{\s"']*tableau-query-origins""",
    "Metabase": r'^Metabase::|^/\* partner: "metabase',
    "Sigma": "^Sigma Σ",
}
# With blanks around its `=`, it would more likely be a line of SQL.
_PAIR = r"""[A-Za-z][\w.-]*=(?:'[^']*'|"[^"]*"|[^\s,;&|'"$]*)"""
_QUERIES = load_queries(__file__, "callers.sql")


class Callers:
    def __init__(self, added: Mapping[str, Sequence[str]]) -> None:
        """`added` are the user's keys, which come before ours."""
        fields: dict[str, str] = {}
        for given in (added, {field: keys.split() for field, keys in KEYS.items()}):
            for field, keys in given.items():
                for key in keys:
                    fields.setdefault(re.sub(r"[_.-]", "", key.lower()), field)
        self._keys = pa.table(
            {"name": list(fields), "field": list(fields.values()), "rank": range(len(fields))}
        )

    def read(self, texts: pa.Table, query: Callable[..., pa.Table]) -> pa.Table:
        """From `place`, `text` and `tag`: `places`, and then a column for each thing that may be said."""
        tags = query(_QUERIES["tags"], {}, shaping_rows=texts)
        if not tags.num_rows:
            return pa.table({})
        best = (
            f"arg_min(value, (rank, value)) FILTER (field = '{name}') AS {name}" for name in (*KEYS, *_DBT)
        )
        return query(
            _QUERIES["callers"].replace("{fields}", ", ".join(best)),
            {"leads": "|".join(_LEADS.values()), "pair": _PAIR},
            shaping_tags=tags,
            shaping_keys=self._keys,
            shaping_leads=pa.table({"application": list(_LEADS)}),
        )
