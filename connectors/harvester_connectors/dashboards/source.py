"""Reading the projects that a source of files has found, with what its settings say of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pydantic
from msgspec.structs import replace

from harvester.errors import HarvesterError
from harvester.names import stable_name
from harvester.namespaces import plain_url
from harvester.records import Node, Notice, Project, Projects
from harvester.settings import Section
from harvester_connectors.dashboards import reader_of
from harvester_connectors.files.survey import Survey


class _Mapped(Section):
    system: str | None = None
    dialect: str | None = None
    database: str | None = None
    schema_name: str | None = pydantic.Field(None, alias="schema")


class ProjectSettings(Section):
    connections: dict[str, _Mapped] = pydantic.Field(default_factory=dict)
    url: Annotated[str, pydantic.AfterValidator(plain_url)] = ""


def read_projects(survey: Survey, settings: ProjectSettings) -> Iterator[Projects | Notice]:
    """What one path holds is one input, so that a project which is deleted from a folder stops counting."""
    read: list[tuple[str, Path, Project]] = []
    incomplete = set()
    for (tool, path), found in survey.projects.items():
        group = stable_name(found.group or path)
        try:
            results = list(reader_of(tool).read(path))
        except (HarvesterError, RecursionError) as error:
            deep = HarvesterError(f"{path} is nested too deep to be read.", "Save it again from its tool.")
            survey.set_aside(found, error if isinstance(error, HarvesterError) else deep)
            incomplete.add(group)
            continue
        yield from (result for result in results if isinstance(result, Notice))
        read += [(group, path, result) for result in results if isinstance(result, Project)]
    groups: dict[str, list[Project]] = defaultdict(list)
    places = Counter((project.tool, project.name.lower()) for _, _, project in read)
    for group, path, project in read:
        is_alone = places[project.tool, project.name.lower()] == 1
        name = project.name if is_alone else f"{path.parent.name}/{path.name}/{project.name}"
        nodes = tuple(with_settings(node, settings) for node in project.nodes)
        groups[group].append(Project(project.tool, name, nodes))
    yield from (Projects(group, projects, group not in incomplete) for group, projects in groups.items())


def with_settings(node: Node, settings: ProjectSettings) -> Node:
    own = node.connection
    mapped = next((to for name, to in settings.connections.items() if name.lower() == own.name.lower()), None)
    if mapped:
        own = replace(
            own,
            system=mapped.system,
            dialect=mapped.dialect or own.dialect,
            dialect_is_guess=own.dialect_is_guess and not mapped.dialect,
            database=mapped.database or own.database,
            schema=mapped.schema_name or own.schema,
        )
    return replace(node, connection=own, url=node.url and settings.url.rstrip("/") + node.url)
