"""A LookML project of views with 20 fields each, which a joined explore and a chart use."""

from pathlib import Path

FIELDS = 20
_PAIR = """  dimension: d{k} {{ sql: coalesce(${{TABLE}}.c{k}, ${{TABLE}}.c{n}) ;; }}
  measure: m{k} {{ type: sum sql: ${{d{k}}} ;; }}
"""
_EXPLORE = "explore: v{n} {{ join: other {{ from: v{other} sql_on: ${{v{n}.d0}} = ${{other.d0}} ;; }} }}\n"
_DASHBOARD = """- dashboard: d{n}
  elements: [{{title: c, model: m, explore: v{n}, fields: [other.d1, v{n}.m2]}}]
"""


def write(folder: Path, fields: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    views = range(fields // FIELDS)
    explores = "".join(_EXPLORE.format(n=n, other=n // 2) for n in views)
    (folder / "m.model.lkml").write_text(f'connection: "dw"\ninclude: "*"\n{explores}')
    for n in views:
        pairs = "".join(_PAIR.format(n=n, k=k) for k in range(FIELDS // 2))
        (folder / f"v{n}.view.lkml").write_text(f"view: v{n} {{\n  sql_table_name: s.t{n} ;;\n{pairs}}}\n")
        (folder / f"d{n}.dashboard.lookml").write_text(_DASHBOARD.format(n=n))
    return folder
