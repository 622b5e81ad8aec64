"""The forms that SQL with Liquid in it may take: enough of them that each branch is in one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harvester.records import UNKNOWN_WORD

_MOST_FORMS = 256
_MOST_TEXT = 8 << 20  # of all forms together
_DEEPEST = 40
_TAG = re.compile(r"\{%-?\s*+(\w*+)((?:[^%{]|%(?!\})|\{(?!%))*+)%\}|\{\{((?:[^{}])*+)\}\}")
_ASSIGNMENT = re.compile(r"""\s*(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([\d.]+))?\s*-?(.*)""", re.DOTALL)
_COMPARED = re.compile(r"(?:[=<>]|\b(?:limit|interval|like|between|in\s*\())\s*$", re.IGNORECASE)
_OPENERS = ("if", "unless", "case", "for", "comment", "capture")
_AS_SQL = {
    **dict.fromkeys(("condition", "incrementcondition"), "(("),
    **dict.fromkeys(("endcondition", "endincrementcondition"), "\n) IS NOT NULL)"),
    **dict.fromkeys(("date_start", "date_end"), "CURRENT_DATE"),
}


class TooComplexError(Exception):
    pass


@dataclass(slots=True)
class _Choice:
    tag: str
    branches: list[list["_Choice | str"]] = field(default_factory=lambda: [[]])
    has_else: bool = False


def forms(text: str, parameter: Callable[[str], Sequence[str]]) -> list[str]:
    """`parameter` gives the SQL that a parameter may stand for."""
    if "{%" not in text and "{{" not in text:
        return [text]
    stack, at = [_Choice("")], 0
    assigned: dict[str, list[str]] = {}
    for found in _TAG.finditer(text):
        before, at = text[at : found.start()], found.end()
        tag, pieces = found[1], stack[-1].branches[-1]
        pieces.append(before)
        if tag is None or tag == "parameter":
            output = found[3] if tag is None else f"{found[2].strip(' -')}._parameter_value"
            values = _output(output.strip(" -\n"), before, assigned, parameter)
            pieces.append(_Choice("", [[value] for value in values], has_else=True))
        elif tag in _OPENERS:
            stack.append(_Choice(tag))
        elif tag in ("elsif", "else", "when") and len(stack) > 1:
            stack[-1].branches.append([])
            stack[-1].has_else |= tag == "else"
        elif tag.removeprefix("end") in _OPENERS and len(stack) > 1:
            _close(stack.pop(), stack[-1].branches[-1])
        elif tag == "assign" and (made := _ASSIGNMENT.match(found[2])):
            value = next((part for part in made.groups()[1:4] if part is not None), None)
            assigned.setdefault(made[1], []).append(UNKNOWN_WORD if value is None or made[5] else value)
        else:
            pieces.append(_AS_SQL.get(tag, ""))
        if len(stack) > _DEEPEST:
            raise TooComplexError
    stack[-1].branches[-1].append(text[at:])
    while len(stack) > 1:
        _close(stack.pop(), stack[-1].branches[-1])
    return list(dict.fromkeys(filter(str.strip, _written(stack[0].branches[0], len(text)))))


def _output(
    output: str, before: str, assigned: dict[str, list[str]], parameter: Callable[[str], Sequence[str]]
) -> Sequence[str]:
    subject, *filters = (part.strip() for part in output.split("|"))
    name, _, attribute = subject.rpartition(".")
    if "sql_quote" in filters or "sql_boolean" in filters:
        return ["''"]
    values = assigned.get(subject) or [UNKNOWN_WORD]
    if attribute == "_parameter_value":
        values = list(parameter(name))
    elif attribute == "_sql" or subject == "_view._name":
        values = ["${TABLE}" if name == "_view" else f"${{{name}}}"]
    unknown = "0" if _COMPARED.search(before[-40:]) else UNKNOWN_WORD
    return [unknown] if filters else [unknown if value == UNKNOWN_WORD else value for value in values]


def _close(choice: _Choice, pieces: list[_Choice | str]) -> None:
    if choice.tag in ("comment", "capture"):
        return
    if choice.tag == "case":
        choice.branches = choice.branches[1:] or [[]]
    # Several `if`s in a row, none with an `else`, are often meant as one choice.
    last, blank = [None, None, *pieces[-2:]][-2:]
    follows = isinstance(last, _Choice) and isinstance(blank, str) and not blank.strip()
    if follows and isinstance(last, _Choice) and not (last.has_else or choice.has_else):
        last.branches += choice.branches
        pieces.pop()
    else:
        pieces.append(choice)


def _written(pieces: list[_Choice | str], size: int) -> list[str]:
    """Choices move in step, so the forms add up and do not multiply."""
    options = [
        [piece] if isinstance(piece, str) else [form for b in piece.branches for form in _written(b, size)]
        for piece in pieces
    ]
    count = max(map(len, options), default=1)
    if count > _MOST_FORMS or count * size > _MOST_TEXT:
        raise TooComplexError
    return ["".join(option[place % len(option)] for option in options) for place in range(count)]
