"""What a script's child job needs from its parent: DECLARE and SET run as no job of their own."""

import re
from collections.abc import Iterator

from harvester_connectors.bigquery.configuration import Job

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|\#[^\n]*|/\*.*?(?:\*/|\Z))|(?P<end>;)"""
    r"""|'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z)|(['"`])(?:\\.|(?!\3)[^\\\n])*+\3?|[^-\#/;'"`]+|.""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(
    r"(?:begin\s+)*(declare\s+(\w+(?:\s*,\s*\w+)*).*|set\s+\(?\s*(\w+(?:\s*,\s*\w+)*)\s*\)?\s*=.*)",
    re.IGNORECASE | re.DOTALL,
)
_DEFAULT = re.compile(
    r"""(?:begin\s+)*set\s+@@(dataset_project_id|dataset_id)\s*=\s*['"]([^'"]+)['"]""", re.I
)
_DEFAULT_COLUMNS = {"dataset_project_id": "database", "dataset_id": "schema"}


class Script:
    def __init__(self, text: str) -> None:
        self._text = text
        self._assignments: list[tuple[int, set[str], str]] = []
        self._defaults: list[tuple[int, str, str]] = []
        for end, statement in _statements(text):
            if found := _ASSIGNMENT.fullmatch(statement):
                self._assignments.append((end, _words(found[2] or found[3]), found[1]))
            elif found := _DEFAULT.fullmatch(statement):
                self._defaults.append((end, _DEFAULT_COLUMNS[found[1].lower()], found[2]))

    def in_context(self, child: Job) -> Job:
        """The child with the script's defaults, after the statements that set the variables it names."""
        start = self._text.find(child["text"])
        is_found = start >= 0  # not so for dynamic SQL, or a statement of a procedure
        defaults = {key: value for end, key, value in self._defaults if end <= start or not is_found}
        needed, preamble = _words(child["text"]), []
        for end, variables, statement in reversed(self._assignments):
            if end <= start and variables & needed:
                preamble.append(statement)
                needed |= _words(statement)
        return child | defaults | {"text": ";\n".join([*reversed(preamble), child["text"]])}


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement without its comments, and where it ends."""
    pieces: list[str] = []
    for token in _TOKEN.finditer(text):
        if token["end"]:
            yield token.end(), "".join(pieces).strip()
            pieces = []
        else:
            pieces.append(" " if token["comment"] else token[0])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
