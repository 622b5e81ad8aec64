import re
from pathlib import Path

from harvester.lineage.reasons import REASONS

ROOT = Path(__file__).parents[2]
GIVEN = re.compile(r"""(?:\b(?:reason|problem)=|Gap\()"(\w+)"|'(\w+)' AS (?:reason|problem)\b""")


def test_every_reason_that_is_given_has_a_remedy():
    files = [path for top in ("harvester", "connectors") for path in (ROOT / top).rglob("*.*")]
    texts = [path.read_text(encoding="utf-8") for path in files if path.suffix in (".py", ".sql")]
    given = {"".join(found) for text in texts for found in GIVEN.findall(text)}
    assert {"source_failed", "schema_vanished"} <= given <= REASONS.keys()
