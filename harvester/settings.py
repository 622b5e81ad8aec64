"""YAML as people save it, as plain values that know their lines, within limits.

Keys are always text. So are dates, `12:30` and `007`, which YAML 1.1 would turn into something else.
No message shows a value: it could be a secret.
"""

import codecs
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator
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
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    if b"\0" in content[:2]:
        return content.decode("utf-16-le" if content[0] else "utf-16-be", "replace")
    try:
        return content.decode("utf-8-sig")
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
    """Builds from the parser's events, so that a limit stops the work as soon as it is passed."""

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
        if getattr(event, "tag", None) not in (None, "!", _TEXT_TAG):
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
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key is not plain text", "Quote a key that starts with *, { or [.")
            if key.value in pairs:
                problem = f"the key `{key.value}` is already on line {pairs.lines[key.value]}"
                raise self._error(key, problem, "Keep one of the two.")
            self._grow(key, len(key.value), depth)
            pairs[key.value] = self._value(next(self._events), depth)
            pairs.lines[key.value] = _line(key)
        if "<<" in pairs:
            self._merge(key, pairs)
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


UNKNOWN_KEY = "unknown_key"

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
                nearest = get_close_matches(key.lower(), known, n=1)
                hint = f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are {', '.join(known)}."
                raise PydanticCustomError(UNKNOWN_KEY, "{hint}", {"key": key, "hint": hint})
        # A key whose lines are all commented out has its default.
        return {key: value for key, value in given.items() if value is not None}
