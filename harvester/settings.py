"""Settings: YAML as plain values that know their lines, and the pydantic models that check them.

Keys are always text. So are dates, `12:30` and `007`, which YAML 1.1 would turn into something else.
No message shows a value: it could be a secret.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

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

from harvester.errors import HarvesterError

MAX_BYTES = 10_000_000  # also of the document with its aliases written out
MAX_DEPTH = 50
_VALUE_BYTES = 8  # what a value counts for, beside its text

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30})")
_DECIMAL = re.compile(r"[-+]?[0-9]*\.[0-9]+([eE][-+]?[0-9]{1,2})?")
_TEXT_TAG = "tag:yaml.org,2002:str"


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
        return _Builder(yaml.parse(text, _PARSER), name).document()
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


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _DECIMAL.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), _BOOLEANS.get(text.lower(), text))


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Builder:
    """Builds from the parser's events, so that a limit stops the work as soon as it is passed.

    Through `yaml.compose` the same checks take as many lines, five times the time and thrice the memory.
    """

    def __init__(self, events: Iterator[yaml.Event], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str | None, tuple[Any, int, int]] = {}  # value, size, height
        self._size = 0
        self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found is not None:
                    raise self._error(event, "a second document starts", "Remove the `---` above it.")
                found = value
        return found

    def _value(self, event: yaml.Event, depth: int) -> Any:
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, "an alias has no anchor", "Quote a value that starts with *.")
            value, size, height = self._anchors[event.anchor]
            self._grow(event, size, depth + height)
            return value
        tag = getattr(event, "tag", None)
        if tag not in (None, "!") and not (tag == _TEXT_TAG and isinstance(event, yaml.ScalarEvent)):
            raise self._error(event, "YAML tags are not supported", "Quote a value that starts with !.")
        size, deepest, self._deepest = self._size, self._deepest, depth
        if isinstance(event, yaml.ScalarEvent):
            self._grow(event, len(event.value) + _VALUE_BYTES, depth)
            value = _scalar(event)
        else:
            self._grow(event, _VALUE_BYTES, depth)
            value = (self._map if isinstance(event, yaml.MappingStartEvent) else self._list)(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _list(self, depth: int) -> YamlList:
        items = YamlList()
        items.lines = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
            items.lines.append(_line(event))
        return items

    def _map(self, depth: int) -> YamlMap:
        pairs = YamlMap()
        pairs.lines = {}
        merge_key = None
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key is not plain text", "Quote a key that starts with *, { or [.")
            if key.value in pairs:
                problem = f"the key `{key.value}` is already on line {pairs.lines[key.value]}"
                raise self._error(key, problem, "Keep one of the two.")
            self._grow(key, len(key.value), depth)
            pairs[key.value] = self._value(next(self._events), depth)
            pairs.lines[key.value] = _line(key)
            if key.value == "<<":
                merge_key = key
        if merge_key:
            self._merge(merge_key, pairs)
        return pairs

    def _merge(self, event: yaml.Event, pairs: YamlMap) -> None:
        bases = pairs.pop("<<")
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, YamlMap):
                raise self._error(event, "`<<` is given something that is not a mapping", "Give it an alias.")
            for key, value in base.items():
                pairs.setdefault(key, value)
                pairs.lines.setdefault(key, base.lines[key])

    def _grow(self, event: yaml.Event, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, f"it is nested past the limit of {MAX_DEPTH} levels", "Flatten it.")
        if self._size > MAX_BYTES:
            raise self._error(event, "with its aliases written out it is past the size limit", "Use fewer.")

    def _error(self, event: yaml.Event, problem: str, remedy: str) -> HarvesterError:
        return HarvesterError(f"{self._name}, line {_line(event)}: {problem}.", remedy)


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
