"""Owners from a CODEOWNERS file, through the path of the dbt model or the SQL file that makes a table."""

import re
from pathlib import Path

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.lake.transaction import Transaction
from harvester.names import stable_name
from harvester.records import Label
from harvester.sql_files import load_sql

_HOMES = (".github", ".gitlab", ".bitbucket", "docs")  # where a repository may keep the file, beside its top
_DEEPEST_PROJECT = 3
_PROJECT_NAME = re.compile(r"""^name\s*:\s*["']?(\w+)""", re.MULTILINE)  # dbt takes YAML that ours refuses


def code_owners(txn: Transaction, config: Config) -> list[Label]:
    if config.codeowners is None:
        return []
    from codeowners import CodeOwners

    file = config.path(config.codeowners).absolute()
    top = file.parent.parent if file.parent.name in _HOMES else file.parent
    try:
        projects = _dbt_projects(top)
        rules = CodeOwners(re.sub(r"[ \t]#.*", "", file.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, re.error) as error:
        raise HarvesterError(
            f"The owners in {file} are left as they were, since it cannot be read: {error}.",
            "Mend the file, or `codeowners` in the configuration.",
        ) from error
    query = load_sql(__file__, "code_owners.sql").format(
        labels=txn.scan("labels"), outcomes=txn.scan("outcomes")
    )
    labels = []
    for system, table, package, path in txn.db.execute(query, {"top": f"{stable_name(top)}/"}).fetchall():
        if owners := rules.of(Path(projects.get(package, ""), path).as_posix()):
            labels.append(Label("owner", table, owners[0][1], system))
    return labels


def _dbt_projects(top: Path) -> dict[str, Path]:
    """The folder of each, by name. A manifest's paths start there, and not at the repository's top."""
    found: dict[str, Path] = {}
    for depth in range(_DEEPEST_PROJECT + 1):
        for file in sorted(top.glob(f"{'*/' * depth}dbt_project.yml")):
            if name := _PROJECT_NAME.search(file.read_text(encoding="utf-8-sig", errors="replace")):
                found.setdefault(name[1], file.parent.relative_to(top))
    return found
