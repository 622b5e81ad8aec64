"""Owners from a CODEOWNERS file, through the path of the dbt model or the SQL file that makes a table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os.path import exists, isfile  # unlike Path's, these raise nothing for a folder that is closed to us
from pathlib import Path

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.lake.transaction import Transaction
from harvester.names import stable_name
from harvester.records import Label
from harvester.sql_files import load_sql

_HOMES = (".github", ".gitlab", ".bitbucket", "docs")  # where a repository may keep the file, beside its top
_MANIFESTS = ("manifest.json", "target/manifest.json")
_DEEPEST_PROJECT = 3
_PROJECT_NAME = re.compile(r"""^name\s*:\s*["']?(\w+)""", re.MULTILINE)  # dbt takes YAML that ours refuses


def code_owners(txn: Transaction, config: Config, paths: Sequence[Path]) -> Iterator[tuple[str, list[Label]]]:
    """Each origin with its labels: from the configured file, or else from the inputs' repositories."""
    if config.codeowners is not None:
        file = config.path(config.codeowners).absolute()
        yield (
            "codeowners",
            _owners(txn, file, file.parent.parent if file.parent.name in _HOMES else file.parent),
        )
        return
    if config.file:
        yield "codeowners", []
    listed = (source.get("paths") or () for source in config.sources.values())
    given = paths or [
        config.path(name) for some in listed for name in ([some] if isinstance(some, str) else some)
    ]
    inputs = defaultdict(list)
    for path in (path.absolute() for path in given):
        inputs[_nearest(path if path.is_dir() else path.parent)].append(path)
    for (top, found), within in inputs.items():
        if top:
            has_manifest = any(
                p.name == "manifest.json" or any(map(isfile, (p / m for m in _MANIFESTS))) for p in within
            )
            yield f"codeowners:{stable_name(top)}", _owners(txn, found, top, has_manifest) if found else []


def _nearest(folder: Path) -> tuple[Path | None, Path | None]:
    """The top of the repository that holds a folder, and its CODEOWNERS file."""
    for top in (folder, *folder.parents):
        file = next(
            filter(isfile, (top / home / "CODEOWNERS" for home in (_HOMES[0], "", *_HOMES[1:]))), None
        )
        if (file and top.name not in _HOMES) or exists(top / ".git"):
            return top, file
    return None, None


def _owners(txn: Transaction, file: Path, top: Path, has_manifest: bool = True) -> list[Label]:
    """Without `has_manifest`, a dbt project that is not found in the repository is another's."""
    from codeowners import CodeOwners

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
        is_ours = package is None or package in projects or has_manifest
        if is_ours and (owners := rules.of(Path(projects.get(package, ""), path).as_posix())):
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
