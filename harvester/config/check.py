"""The rules of `harvester check`."""

from harvester.settings import Name, Names, Section


class CheckRules(Section):
    forbidden: dict[Name, Names] = {}  # a tag, and patterns of the places that its data must not reach
    contracts: dict[Name, Names] = {}  # a pattern of tables, and the columns that they must keep
