"""A LookML project's files, those of the projects that it imports, and what each file includes."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from harvester.errors import HarvesterError
from harvester.records import UNKNOWN_WORD
from harvester_connectors.dashboards.contents import file_bytes
from harvester_connectors.looker.syntax import Block, parse

ENDINGS = (".lkml", ".lookml")
MANIFEST = "manifest.lkml"
OWN = ""  # stands for the project itself, among those that it imports

File = tuple[str, str]  # a project, and a path in it
_CONSTANT = re.compile(r"@\{(\w+)\}")
_PLACEHOLDER = re.compile(r"\w+(?: \w+)+|<.*>|")  # such as "Your dataset", which the installer fills in
_UNSET = "\x00"
_UNSET_QUALIFIERS = re.compile(rf"(?<![\w{_UNSET}-])(?:[\w{_UNSET}-]++\.)?{_UNSET}\.")
_LONGEST_CONSTANT = 10_000
_MOST_ADDED = 16 << 20  # characters, by constants and Liquid


class Files:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._filled = 0  # characters that constants and Liquid have added
        self.paths = cache(self._paths)
        self.parsed = cache(self._parsed)
        self._matches = cache(self._find)
        self._constants = cache(self._constants_of)
        self.manifest = self._manifest(OWN)

    def _folder(self, project: str) -> Path:
        if project == OWN:
            return self._root
        inside = self._root / "imported_projects" / project
        return inside if inside.is_dir() else self._root.parent / project

    def _paths(self, project: str) -> dict[str, None]:
        top, found = self._folder(project), list[str]()
        for folder, inner, names in os.walk(top):
            others = (name for name in inner if name[0] != "." and name != "imported_projects")
            inner[:] = [name for name in others if not os.path.isfile(f"{folder}/{name}/{MANIFEST}")]
            files = (Path(folder, name) for name in names if name.endswith(ENDINGS) and name[0] != ".")
            found += (file.relative_to(top).as_posix() for file in files if file.is_file())
        return dict.fromkeys(sorted(found))

    def text(self, file: File) -> str:
        return (
            file_bytes(self._folder(file[0]) / file[1]).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        )

    def _parsed(self, file: File) -> Block:
        return parse(self.text(file), file[1]) if file[1].endswith(".lkml") else Block()

    def _manifest(self, project: str) -> Block:
        return self.parsed((project, MANIFEST)) if MANIFEST in self.paths(project) else Block()

    def _constants_of(self, projects: frozenset[str]) -> dict[str, str]:
        own = self.manifest
        imports = [*own.blocks("local_dependency"), *(block for _, block in own.named("remote_dependency"))]
        holders = [*map(self._manifest, sorted(projects)), *imports, own]
        named = (block for holder in holders for _, block in holder.named("constant", "override_constant"))
        return {block.name: block.text("value")[:_LONGEST_CONSTANT] for block in named}

    def grow(self, size: int) -> None:
        self._filled += size
        if self._filled > _MOST_ADDED:
            raise HarvesterError(f"The constants and Liquid of {self._root} add too much text.", "Use fewer.")

    def with_constants(self, text: str, projects: frozenset[str] = frozenset()) -> str:
        """A placeholder for a database or a schema is left out, so that the connection's own applies."""
        if "@{" not in text:
            return text
        constants = self._constants(projects)

        def looked_up(name: str) -> str | None:
            self.grow(len(constants.get(name, "")))
            return constants.get(name)

        def value(found: re.Match[str]) -> str:
            given = looked_up(found[1])
            if text.startswith(".", found.end()) and (given is None or _PLACEHOLDER.fullmatch(given)):
                return _UNSET
            return UNKNOWN_WORD if given is None else given

        filled = _CONSTANT.sub(value, text)
        filled = _CONSTANT.sub(lambda found: looked_up(found[1]) or UNKNOWN_WORD, filled)
        return _UNSET_QUALIFIERS.sub("", filled).replace(_UNSET, UNKNOWN_WORD)

    def included(self, roots: list[File]) -> tuple[list[File], list[str]]:
        """Each file after those that it includes, as refinements apply. And the imports that are not here."""
        order: list[File] = []
        seen, absent = set[File](), set[str]()
        stack = [(file, False) for file in reversed(roots)]
        while stack:
            file, is_done = stack.pop()
            if is_done:
                order.append(file)
            elif file not in seen:
                seen.add(file)
                stack.append((file, True))
                for pattern in reversed(self.parsed(file).names("include")):
                    project, path = self._target(file, self.with_constants(pattern))
                    # An imported project's own includes may start with its name.
                    found = self._matches(project, path) or self._matches(
                        project, path.removeprefix(f"{project}/")
                    )
                    absent.update([project] if project != OWN and not found else ())
                    stack += (
                        ((project, one), False) for one in reversed(found) if (project, one) not in seen
                    )
        return order, sorted(absent)

    def _target(self, file: File, pattern: str) -> File:
        project = file[0]
        if imported := re.match(r"//(\w[\w.-]*)(/.*)", pattern):
            project, pattern = imported.groups()
            project = OWN if project == self.manifest.text("project_name") else project
        return project, posixpath.normpath(posixpath.join("/", posixpath.dirname(file[1]), pattern)).lstrip(
            "/"
        )

    def _find(self, project: str, pattern: str) -> list[str]:
        """An include may leave out a file's ending."""
        paths, forms = self.paths(project), [pattern + ending for ending in ("", *ENDINGS)]
        fixed = re.split(r"[*?\[]", pattern)[0]
        if fixed == pattern:
            return [form for form in forms if form in paths]
        return [path for path in paths if path.startswith(fixed) and any(_fits(path, form) for form in forms)]


def _fits(path: str, pattern: str) -> bool:
    parts, reached = path.split("/"), {0}
    for piece in pattern.split("/"):
        if piece == "**":
            reached = set(range(min(reached, default=len(parts)), len(parts)))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)}
    return len(parts) in reached
