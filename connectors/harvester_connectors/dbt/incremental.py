"""The `is_incremental()` parts of a model. dbt leaves them out where there is no table yet, as in CI."""

import re

from harvester_connectors.dbt.manifest import Manifest, Node, code_of, config_of, parent_keys

_PART = re.compile(r"\{%[^%]*\bis_incremental\(\)[^%]*%\}(.*?)\{%[-+\s]*endif", re.DOTALL)
_PLAIN = r"((?:(?!\{[{%]).)*)"
_PLAIN_PART = re.compile(
    rf"\{{%[-+\s]*if\s+is_incremental\(\)[-+\s]*%\}}{_PLAIN}"
    rf"(?:\{{%[-+\s]*else[-+\s]*%\}}{_PLAIN})?\{{%[-+\s]*endif[-+\s]*%\}}",
    re.DOTALL,
)
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_RELATION = re.compile(r"""\{\{[-\s]*(?:this|(?:ref|source)\([^()]*?['"]([^'"]+)['"]\s*\))[-\s]*\}\}""")
_CONTEXT = (40, 8)  # words on each side, by which a part's place is found


def is_incremental(node: Node) -> bool:
    return config_of(node).get("materialized") == "incremental"


def parts_of(node: Node) -> list[str]:
    return _PART.findall(_source(node)) if is_incremental(node) else []


def lacks_parts(manifest: Manifest, node: Node) -> bool:
    """Of a compiled model. Parts that are only macros show by naming the model's own table."""
    parts, code = parts_of(node), "".join(code_of(node).split())
    if not (parts and code) or manifest.relation(node) in code_of(node):
        return False
    plain = ["".join(piece.split()) for part in parts for piece in _TAG.split(part.split("{%")[0])]
    is_plain = any(len(piece) > len("where") for piece in plain)
    return any("this" in tag for tag in _TAG.findall("".join(parts))) or not (
        is_plain and all(piece in code for piece in plain)
    )


def with_parts(manifest: Manifest, node: Node) -> Node | None:
    """The model as a later run compiles it. None if a part has more Jinja than `this`, `ref` and `source`."""
    parents = [manifest.nodes[key] for key in parent_keys(node) if key in manifest.nodes]

    def relation(found: re.Match[str]) -> str:
        named = [one for one in parents if one.get("name") == found[1]] if found[1] else [node]
        if len(named) != 1:
            return found[0]
        is_ephemeral = config_of(named[0]).get("materialized") == "ephemeral"
        return f"__dbt__cte__{found[1]}" if is_ephemeral else manifest.relation(named[0])

    source, code = _RELATION.sub(relation, _source(node)), code_of(node)
    parts = list(_PLAIN_PART.finditer(source))
    if len(parts) != len(parts_of(node)):
        return None
    for part in parts:
        before, after = _TAG.split(source[: part.start()])[-1], _TAG.split(source[part.end() :])[0]
        is_last = not source[part.end() :].strip()
        for size in _CONTEXT:
            lead, tail = _spaced(before.split()[-size:]), _spaced(after.split()[:size])
            pattern = rf"{lead}\s*+({_spaced((part[2] or '').split())})(?=\s*+{tail}{'$' * is_last})"
            places = {found.span(1) for found in re.finditer(pattern, code.rstrip())}
            if len(places) == 1:
                break
        else:
            return None
        [(start, end)] = places
        code = f"{code[:start]}\n{part[1]}\n{code[end:]}"
    return {**node, "compiled_code": code}


def _source(node: Node) -> str:
    return _COMMENT.sub("", node.get("raw_code") or node.get("raw_sql") or "")


def _spaced(words: list[str]) -> str:
    return r"\s*+".join(map(re.escape, words))
