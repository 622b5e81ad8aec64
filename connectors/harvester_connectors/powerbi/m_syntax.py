"""Power Query's language, M, parsed into tuples whose first item is their kind."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar

Tree = tuple[Any, ...]
_Item = TypeVar("_Item")
MOST_TOKENS = 300_000
_TOKEN = re.compile(
    r'(?:\s+|//[^\n]*|/\*.*?(?:\*/|\Z))*+(\#?"(?:[^"]+|"")*+"?|0[xX]\w+|\d*\.?\d+(?:[eE][+-]?\d+)?'
    r"|\#?\w+(?:\.\w+)*+|=>|<=|>=|<>|\?\?|\.{2,3}|.|\Z)",
    re.DOTALL,
)
_ESCAPE = re.compile(r"#\(([\w#,]{1,60})\)")
_ESCAPES = {"lf": "\n", "cr": "\r", "tab": "\t", "#": "#"}
_LEVELS = ("??", "or", "and", "is as", "= <>", "< > <= >=", "..", "+ - &", "* /", "meta")
_BINDING = {operator: place for place, level in enumerate(_LEVELS) for operator in level.split()}
_CONSTANTS = {"true": True, "false": False, "null": None}
_IMPLIED = ("name", "_")


class Unreadable(Exception):
    """The text is not in its language, or is past a limit."""


def parse(text: str) -> Tree:
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("")
    return tree


def shared_queries(section: str) -> dict[str, str]:
    """The queries of a section document, in which older files keep them."""
    found, name, start, recent = {}, None, 0, ("", "")
    for token in _TOKEN.finditer(section):
        if name is None and token[1] == "=" and recent[0] == "shared":
            name, start = _name(recent[1]), token.end()
        elif name is not None and token[1] == ";":
            found[name], name = section[start : token.start()], None
        recent = (recent[1], token[1])
    return found


def _name(token: str) -> str:
    return _string(token[1:]) if token.startswith('#"') else token


def _string(token: str) -> str:
    def character(code: str) -> str:
        return _ESCAPES.get(code) or (
            chr(int(code, 16)) if re.fullmatch("[0-9A-Ca-c][0-9A-Fa-f]{3}", code) else "?"
        )

    return _ESCAPE.sub(
        lambda found: "".join(map(character, found[1].split(","))), token[1:-1].replace('""', '"')
    )


class _Parser:
    def __init__(self, text: str) -> None:
        found = list(islice(_TOKEN.finditer(text), MOST_TOKENS))
        if len(found) == MOST_TOKENS:
            raise Unreadable
        self._text, self._at = text, 0
        self._tokens = [token[1] for token in found] + ["", ""]
        self._spans = [token.span(1) for token in found]

    @property
    def _next(self) -> str:
        return self._tokens[self._at]

    def _take(self) -> str:
        if not self._next:
            raise Unreadable
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, token: str) -> bool:
        found = self._next == token
        self._at += found
        return found

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise Unreadable

    def _since(self, start: int) -> str:
        return self._text[self._spans[start][0] : self._spans[self._at - 1][1]]

    def _list(self, item: Callable[[], _Item], end: str) -> list[_Item]:
        items: list[_Item] = []
        while not self._accept(end):
            if items:
                self.expect(",")
            items.append(item())
        return items

    def expression(self, level: int = 0) -> Tree:
        tree = self._operand()
        chain = []
        while (binding := _BINDING.get(self._next, -1)) >= level:
            operator = self._take()
            chain.append(
                (operator, self._type() if operator in ("is", "as") else self.expression(binding + 1))
            )
        return ("operators", tree, chain) if chain else tree

    def _operand(self) -> Tree:
        token = self._take()
        if token == "let":
            return ("let", dict(self._list(self._binding, "in")), self.expression())
        if token == "if":
            test = self.expression()
            self.expect("then")
            first = self.expression()
            self.expect("else")
            return ("if", test, first, self.expression())
        if token == "try":
            tried = self.expression()
            if self._accept("catch"):
                return ("if", ("unknown",), tried, ("call", self.expression(), []))
            return ("if", ("unknown",), tried, self.expression()) if self._accept("otherwise") else tried
        if token in ("not", "-", "+", "error"):
            operand = self.expression(0 if token == "error" else len(_LEVELS))
            return (
                ("constant", None)
                if token == "error"
                else ("operators", ("constant", None), [(f"unary {token}", operand)])
            )
        if token == "type":
            return self._type()
        names = ["_"] if token == "each" else self._parameters() if token == "(" else None
        if names is None:
            return self._suffixes(self._primary(token))
        start = self._at
        return ("function", names, self.expression(), self._since(start))

    def _parameters(self) -> list[str] | None:
        """Those of a function, if one starts here."""
        start = self._at
        while self._next == "," or self._next[:1].isidentifier() or self._next.startswith('#"'):
            self._at += 1
        words = [word for word in self._tokens[start : self._at] if word != "optional"]
        if self._accept(")"):
            if self._accept("as"):
                self._type()
            if self._accept("=>"):
                return [
                    _name(word) for before, word in zip([",", *words], words, strict=False) if before == ","
                ]
        self._at = start
        return None

    def _primary(self, token: str) -> Tree:
        if token == "(":
            tree = self.expression()
            self.expect(")")
            return tree
        if token == "{":
            return ("list", self._list(self.expression, "}"))
        if token == "[":
            start = self._at
            if self._next != "[" and (not self._field() or self._next == "="):
                self._at = start
                return ("record", dict(self._list(self._binding, "]")))
            self._at = start - 1
            return _IMPLIED
        if token[0] == '"':
            return ("constant", _string(token))
        if token.lstrip(".")[:1].isdigit():
            return ("constant", int(token)) if token.isdecimal() and len(token) < 19 else ("unknown",)
        if token in _CONSTANTS:
            return ("constant", _CONSTANTS[token])
        if token != "@" and token[0] != "#" and not token[0].isidentifier():
            raise Unreadable
        return ("name", _name(self._take() if token == "@" else token))

    def _suffixes(self, tree: Tree) -> Tree:
        while self._next in ("(", "{", "["):
            opening = self._take()
            if opening == "(":
                tree = ("call", tree, self._list(self.expression, ")"))
            elif opening == "{":
                tree = ("item", tree, self.expression())
                self.expect("}")
            elif self._next == "[":
                names = [("constant", name) for name in self._list(self._selected, "]")]
                tree = ("call", ("name", "Table.SelectColumns"), [tree, ("list", names)])
            else:
                tree = ("field", tree, self._field())
                self.expect("]")
            self._accept("?")
        return tree

    def _selected(self) -> str:
        self.expect("[")
        name = self._field()
        self.expect("]")
        return name

    def _field(self) -> str:
        """A field's name may have spaces with no quotes."""
        start = self._at
        while self._next not in ("]", "=", ",", "["):
            self._take()
        return _name(self._since(start)) if self._at > start else ""

    def _binding(self) -> tuple[str, Tree]:
        name = self._field()
        self.expect("=")
        return name, self.expression()

    def _type(self) -> Tree:
        self._accept("nullable")
        if self._next in ("table", "function") and self._tokens[self._at + 1] in ("[", "("):
            self._take()
        depth = 0
        while depth := depth + ((token := self._take()) in ("[", "{", "(")) - (token in ("]", "}", ")")):
            pass
        return self._type() if token == ")" and self._accept("as") else ("unknown",)
