"""Dotted names whose parts may be double-quoted."""

import re

_PART = re.compile(r'"((?:[^"]|"")*)"|([^.]+)')


def split_name(name: str) -> list[str]:
    """`DB."my.schema".T` has three parts. Quotes are removed, and the letter case is kept."""
    return [bare or quoted.replace('""', '"') for quoted, bare in _PART.findall(name)]
