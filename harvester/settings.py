"""Settings: YAML as plain values that know their lines, and the pydantic models that check them.

Keys are always text. So are dates, `12:30` and `007`, which YAML 1.1 would turn into something else.
No message shows a value: it could be a secret.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError
from yaml.composer import Composer

from harvester.errors import HarvesterError

MAX_BYTES = 10_000_000  # also of the document with its aliases written out
MAX_DEPTH = 50
_VALUE_BYTES = 8  # what a value counts for, beside its text

_SAFE_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # libyaml's parser is ten times faster
_TAG = "tag:yaml.org,2002:"
# The bare words that are not text: their tag, their pattern, and the characters that they can start with.
_RESOLVERS = (
    ("null", r"|~|null", ["", *"~nN"]),
    ("bool", r"true|false|yes|no|on|off", "tTfFyYnNoO"),
    ("int", r"[-+]?(0|[1-9][0-9_]{0,30})", "-+0123456789"),
    ("float", r"[-+]?[0-9]*\.[0-9]+(e[-+]?[0-9]{1,2})?", "-+.0123456789"),
    ("merge", r"<<", "<"),
)


class YamlMap(dict[str, Any]):
    lines: dict[str, int]  # of each key, from 1


class YamlList(list[Any]):
    lines: list[int]  # of each item, from 1


def load_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise HarvesterError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    if len(content) > MAX_BYTES:
        raise HarvesterError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for YAML.", "Split it.")
    return parse_yaml(_decode(content), str(path))


def parse_yaml(text: str, name: str) -> Any:
    """The one document in `text`, or None if there is none. `name` is for messages."""
    try:
        documents = [found for found in yaml.load_all(text, _Loader) if found is not None]
        return documents[0] if documents else None
    except _RefusedError as refused:
        line, problem, remedy = refused.args
        raise HarvesterError(f"{name}, line {line}: {problem}.", remedy) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r""" ?(['"]).{3,}\1""", "", error.problem or "")
        raise HarvesterError(
            f"{name}, line {line}: this is not valid YAML ({problem}).",
            "Indent with spaces, and put quotes round a value that starts with * or holds { } or `: `.",
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise HarvesterError(
            f"{name} holds characters that YAML forbids.", "Save it as UTF-8 text."
        ) from None


def _decode(content: bytes) -> str:
    """YAML marks its encoding as JSON does. charset_normalizer misreads files as short as these."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


class _RefusedError(Exception):
    def __init__(self, where: Any, problem: str, remedy: str) -> None:
        super().__init__(_line(where), problem, remedy)


class _Loader(_SAFE_LOADER, Composer):  # type: ignore[misc]
    """Composes in Python, where a limit can stop it: libyaml's composer overflows the stack."""

    check_node, get_node = Composer.check_node, Composer.get_node
    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {}

    def __init__(self, text: str) -> None:
        super().__init__(text)
        Composer.__init__(self)
        self._depth = 0
        self._extents: dict[yaml.Node | None, tuple[int, int]] = {}  # size and height, aliases written out
        self._has_document = False

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node | None:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if self.anchors.get(event.anchor) not in self._extents:  # also one that holds itself
                raise _RefusedError(event, "an alias has no anchor", "Quote a value that starts with *.")
            return Composer.compose_node(self, parent, index)
        if event.tag not in (None, "!", _TAG + "str"):
            raise _RefusedError(event, "YAML tags are not supported", "Quote a value that starts with !.")
        _check_limits(event, 0, self._depth)
        self.anchors.pop(event.anchor, None)  # YAML lets a name be used again, and PyYAML does not
        self._depth += 1
        node = Composer.compose_node(self, parent, index)
        self._depth -= 1
        self._extents[node] = self._extent(node)
        return node

    def _extent(self, node: Any) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + _VALUE_BYTES, 0
        size, values = _VALUE_BYTES, node.value
        if isinstance(node, yaml.MappingNode):
            _check_key_nodes([key for key, _ in node.value])
            size += sum(len(key.value) for key, _ in node.value)
            values = [value for _, value in node.value]
        size += sum(self._extents[value][0] for value in values)
        height = max((self._extents[value][1] + 1 for value in values), default=0)
        _check_limits(node, size, height)
        return size, height

    def construct_document(self, node: yaml.Node) -> Any:
        if node.tag != _TAG + "null":
            if self._has_document:
                raise _RefusedError(node, "a second document starts", "Remove the `---` above it.")
            self._has_document = True
        return super().construct_document(node)

    def construct_map(self, node: yaml.MappingNode) -> YamlMap:
        self.flatten_mapping(node)
        pairs = YamlMap((key.value, self.construct_object(value)) for key, value in node.value)
        pairs.lines = {key.value: _line(key) for key, _ in node.value}
        return pairs

    def construct_list(self, node: yaml.SequenceNode) -> YamlList:
        items = YamlList(self.construct_sequence(node))
        items.lines = [_line(item) for item in node.value]
        return items


_Loader.add_constructor(_TAG + "map", _Loader.construct_map)
_Loader.add_constructor(_TAG + "seq", _Loader.construct_list)
_Loader.add_constructor(_TAG + "merge", _Loader.construct_yaml_str)  # `<<` where it is no key
for _kind, _pattern, _starts in _RESOLVERS:
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z", re.I | re.ASCII), _starts)


def _check_limits(where: Any, size: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _RefusedError(where, f"it is nested past the limit of {MAX_DEPTH} levels", "Flatten it.")
    if size > MAX_BYTES:
        raise _RefusedError(where, "with its aliases written out it is past the size limit", "Use fewer.")


def _check_key_nodes(keys: list[yaml.Node]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise _RefusedError(key, "a key is not plain text", "Quote a key that starts with *, { or [.")
        if key.value in lines:
            problem = f"the key `{key.value}` is already on line {lines[key.value]}"
            raise _RefusedError(key, problem, "Keep one of the two.")
        lines[key.value] = _line(key)


def _line(event_or_node: Any) -> int:
    return int(event_or_node.start_mark.line) + 1


_UNKNOWN_KEY = "unknown_key"
_SEE_DOCS = "See docs/configuration.md."
_MAPPING = "should hold `key: value` lines"
_PLAINER = {"model_type": _MAPPING, "dict_type": _MAPPING, "missing": "is missing"}


def _as_texts(given: Any) -> list[Any]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [str(item) if isinstance(item, PathLike) else item for item in listed]


def _no_boolean(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("should be a number")
    return given


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]  # a list, or one text or path alone
# It may be spelt as text, which is how `${NAME}` gives it.
PositiveNumber = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_no_boolean)]
Name = Annotated[str, StringConstraints(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    """A validator's message is shown to the user, so it must not repeat the value."""

    model_config = ConfigDict(
        frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                nearest = get_close_matches(str(key).lower(), known, n=1)
                hint = f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are {', '.join(known)}."
                raise PydanticCustomError(_UNKNOWN_KEY, "{hint}", {"key": key, "hint": hint})
        # A key whose lines are all commented out has its default.
        return {key: value for key, value in given.items() if value is not None}


_Model = TypeVar("_Model", bound=Section)


def read_settings(model: type[_Model], given: Any, file: Path | None = None, document: Any = None) -> _Model:
    """`given`, validated. The error names the first wrong key and a remedy, and never a value.

    With the `file` and the YAML `document` that `given` was made from, it gives the line too.
    """
    try:
        return model.model_validate(dict(given) if isinstance(given, Mapping) else given)
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
    is_unknown = error["type"] == _UNKNOWN_KEY
    place = [*error["loc"], error["ctx"]["key"]] if is_unknown else error["loc"]
    line = _line_of(document, place)
    where = "" if file is None else f"{file}, line {line}: " if line else f"{file}: "
    key = ".".join(part for part in place if isinstance(part, str))
    if is_unknown:
        raise HarvesterError(f"{where}unknown key `{key}`.", error["msg"])
    problem = _PLAINER.get(error["type"]) or re.sub(r"^(Value error,|Input|String) ", "", error["msg"])
    subject = f"`{key}`: " if key else ""
    raise HarvesterError(f"{where}{subject}{problem.rstrip('.')}.", _SEE_DOCS)


def _line_of(node: Any, place: Sequence[str | int]) -> int | None:
    line = None
    with suppress(AttributeError, LookupError, TypeError):  # the rest of `place` is not in the file
        for part in place:
            line, node = node.lines[part], node[part]
    return line
