"""How many cases get exactly their edges: `python -m benchmarks.accuracy [CASES.jsonl…]`.

benchmarks/cases/README.md has the format of a case, and what counts as right.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import sqlglot_peer
from harvester import analyze
from harvester.masking.mask import mask

WAREHOUSE_CASES = Path(__file__).parent / "cases" / "warehouse.jsonl"

Case = dict[str, Any]
Pairs = set[tuple[str, str]]


class Faults(NamedTuple):
    missing: Pairs
    false: Pairs


def cases_in(path: Path) -> Iterator[Case]:
    return (json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip())


def faults_in(case: Case, masked: bool) -> Faults:
    sql = mask(case["sql"], case["dialect"]) if masked else case["sql"]
    lineage = analyze(sql, case["dialect"], case["database"], case["schema"], case["tables"])
    direct, deciding, indirect = Pairs(), Pairs(), Pairs()
    for edge in (edge for edge in lineage.edges if edge.source_column):
        source, table = f"{edge.source_table}.{edge.source_column}".lower(), edge.target_table.lower()
        if edge.kind == "indirect":
            indirect.add((source, table))
        if edge.target_column:
            (direct if edge.kind == "direct" else deciding).add(
                (source, f"{table}.{edge.target_column.lower()}")
            )
    expected = Pairs(map(tuple, case["edges"]))
    if "indirect" not in case:
        return Faults(expected - direct - deciding, direct - expected)
    return Faults((expected - direct) | (Pairs(map(tuple, case["indirect"])) - indirect), direct - expected)


def faults_of_sqlglot(case: Case) -> Faults:
    """It has one kind of edge. So it need give no indirect one, and may give one as direct."""
    found = sqlglot_peer.edges(*(case[key] for key in ("sql", "dialect", "database", "schema", "tables")))
    expected = Pairs(map(tuple, case["edges"]))
    indirect = Pairs(map(tuple, case.get("indirect", []) + case.get("indirect_optional", [])))
    others = ((source, target, target.rpartition(".")[0]) for source, target in found - expected)
    false = {(s, target) for s, target, table in others if table != "result" and (s, table) not in indirect}
    return Faults(expected - found, false)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[WAREHOUSE_CASES])
    parser.add_argument("--unmasked", action="store_true", help="keep the literals, which a harvest masks")
    parser.add_argument("--sqlglot", action="store_true", help="score sqlglot's own `lineage` instead")
    options = parser.parse_args()
    cases = [case for path in options.files for case in cases_in(path)]
    found = [
        (case, faults_of_sqlglot(case) if options.sqlglot else faults_in(case, not options.unmasked))
        for case in cases
    ]
    wrong = [(case, faults) for case, faults in found if any(faults)]
    for case, faults in wrong:
        print(f"{case['id']}\n  missing: {sorted(faults.missing)}\n  false: {sorted(faults.false)}")
    false = sum(bool(faults.false) for _, faults in wrong)
    print(f"{len(found) - len(wrong)} of {len(found)} cases are right, and {false} have a false edge.")


if __name__ == "__main__":
    main()
