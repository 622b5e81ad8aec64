"""Which system an input belongs to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harvester.config import Config
from harvester.dialects import canonical_dialect, rules
from harvester.errors import HarvesterError
from harvester.records import Notice

GENERIC = "generic"


@dataclass(frozen=True, slots=True)
class System:
    name: str
    dialect: str
    shards: bool  # whether tables that end in a date are one table


class Systems:
    def __init__(self, dialects: dict[str, str], config: Config, has_statements: bool = True) -> None:
        self._dialects = dialects  # by system
        self._config = config
        self._earlier = frozenset(dialects)
        # A catalog that came alone shows no dialect, so the first statements settle it.
        self._is_undecided = dialects == {GENERIC: ""} and not has_statements
        self.has_just_one = len(dialects) == 1 and not self._is_undecided  # when the harvest began

    @property
    def any_known(self) -> bool:
        return bool(self._dialects)

    @property
    def dialects(self) -> Mapping[str, str]:
        return self._dialects

    def named(self, name: str) -> System:
        dialect = self._dialects[name]
        shards = self._config.sources.get(name, {}).get("shards")
        return System(name, dialect, rules(dialect).shards_by_date if shards is None else shards)

    def in_lake(self) -> list[System]:
        """Those that were there when the harvest began."""
        return [self.named(name) for name in sorted(self._earlier)]

    def choose(self, name: str | None, dialect: str | None, looks_like: str | None = None) -> System:
        """`name` and `dialect` are the user's word, and `looks_like` the input's."""
        name = next((known for known in self._dialects if name and known.lower() == name.lower()), name)
        if dialect is None and name not in self._dialects and looks_like:
            dialect = canonical_dialect(looks_like)
        if self._is_undecided and dialect and name in (None, GENERIC):
            self._dialects[GENERIC], self._is_undecided = dialect, False
        name = name or self._only(dialect) or dialect or GENERIC
        known = self._dialects.setdefault(name, dialect or "")
        if dialect is not None and dialect != known:
            raise HarvesterError(
                f"System {name} speaks {known or GENERIC} SQL, not {dialect or GENERIC}.",
                "Leave out the dialect, or choose another system with --system.",
            )
        return self.named(name)

    def possible_doubles(self) -> Iterator[Notice]:
        """A log that came as a file and now comes from a source, or under another dialect, is there twice."""
        configured = {source.get("system") or name for name, source in self._config.sources.items()}
        for new in sorted(self._dialects.keys() - self._earlier):
            for old in sorted(self._earlier - configured):
                if self._dialects[old] in (self._dialects[new], ""):
                    yield Notice(
                        f"This starts the system {new}, apart from the lake's system {old}.",
                        "If they are one warehouse, harvest into a new lake, or its tables are there twice.",
                    )

    def _only(self, dialect: str | None) -> str | None:
        fitting = sorted(name for name, known in self._dialects.items() if dialect in (None, known))
        if len(fitting) > 1:
            raise HarvesterError(
                f"The lake has several systems that this could belong to: {', '.join(fitting)}.",
                "Say which with --system, or with `system` on the source.",
            )
        return fitting[0] if fitting else None
