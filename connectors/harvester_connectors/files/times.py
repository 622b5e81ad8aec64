"""Times, however an export spells them.

Arrow takes each text apart. Python sees only the distinct hours, of which a log has few.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, tzinfo
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import HarvesterError
from harvester.records import TIME
from harvester_connectors.files.dates import parse_date, possible_orders
from harvester_connectors.files.zones import AMBIGUOUS_ZONES, find_zone

_PARTS = (
    r"(?i)^(?P<day>.{6,40}?)"
    r"(?:(?:T|,? at |,? (?:- )?|[_:-])(?P<hour>\d\d?)[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-6]\d)(?:[.,:](?P<fraction>\d{1,6})\d*)?)? ?(?P<half>[ap]\.? ?m\b\.?)?"
    r" ?(?P<zone>(?:UTC|GMT)? ?[+-]\d\d?(?::?\d\d)?|[a-z][a-z_/]*)?"
    r"(?P<year> \d{4})?(?: ?[(\[].*[)\]]| [a-z]{3,5})?)?$"
)
_NUMBER = r"^\d{5,19}([.,]\d+)?$|^\d[.,]\d+[eE]\+?\d\d?$"
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)(Z?))"
_SECOND = 1e6
_SERIAL_OF_1970 = 25569  # spreadsheets count days from the end of 1899

Column: TypeAlias = pa.Array | pa.ChunkedArray


class TimeReader:
    """Reads the times of one file. A text that is no time becomes null."""

    def __init__(
        self,
        name: str,
        all_times: Callable[[], Iterable[Column]] = tuple,
        date_order: str | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        self._name = name
        self._all_times = all_times
        self._date_order = date_order
        self._zone = zone
        self.assumed_zones: set[str] = set()

    def parse(self, texts: Column) -> Column:
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), TIME)
        # A cast that fails is slow to do so, hence the trial on a few.
        for kind in (TIME,) if self._zone else (TIME, pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                texts[:20].cast(kind)
                return texts.cast(kind).cast(TIME)
        texts = _tidied(texts)
        numeric = pc.and_(
            pc.match_substring_regex(texts, _NUMBER), pc.invert(pc.match_substring_regex(texts, r"^\d{8}$"))
        )
        absent = pa.scalar(None, pa.string())
        counted = _from_numbers(pc.if_else(numeric, texts, absent))
        return pc.coalesce(counted, self._from_words(pc.if_else(numeric, absent, texts))).cast(TIME)

    def _from_words(self, texts: pa.Array) -> pa.Array:
        parts = pc.extract_regex(texts, _PARTS)
        field = {name: pc.struct_field(parts, name) for name in parts.type.names}
        hours = pc.binary_join_element_wise(
            *(field[name] for name in ("year", "hour", "half", "zone", "day")), "|"
        ).dictionary_encode()
        starts = [self._start_of_hour(*key.split("|", 4)) for key in hours.dictionary.to_pylist()]
        minutes, seconds = (
            pc.utf8_lpad(field[name], 1, "0").cast(pa.int64()) for name in ("minute", "second")
        )
        within = pc.multiply(pc.add(pc.multiply(minutes, 60), seconds), int(_SECOND))
        within = pc.add(within, pc.utf8_rpad(field["fraction"], 6, "0").cast(pa.int64()))
        return pc.add(pa.array(starts, pa.int64()).take(hours.indices), within)

    def _start_of_hour(self, year: str, hour: str, half: str, zone_name: str, day: str) -> int | None:
        day += year
        if self._date_order is None and possible_orders(day):
            self._date_order = self._settle_order(day)
        found, zone = parse_date(day, self._date_order or "dmy"), self._find_zone(zone_name)
        clock = int(hour or 0)
        if half and clock <= 12:
            clock = clock % 12 + (12 if half[0] in "pP" else 0)
        if found is None or zone is None or clock > 23:
            return None
        return int(datetime.combine(found, time(clock), zone).timestamp()) * int(_SECOND)

    def _find_zone(self, name: str) -> tzinfo | None:
        if not name:
            return self._zone or UTC
        if name.upper() in AMBIGUOUS_ZONES:
            if self._zone:
                return self._zone
            self.assumed_zones.add(name.upper())
        return find_zone(name) or self._zone

    def _settle_order(self, day: str) -> str:
        """Day or month first: only a date that cannot be read the other way may decide."""
        days = {day}
        for texts in self._all_times():
            days.update(
                pc.struct_field(pc.extract_regex(_tidied(texts), _PARTS), "day")
                .unique()
                .drop_null()
                .to_pylist()
            )
        proofs = {min(orders): text for text in sorted(days) if len(orders := possible_orders(text)) == 1}
        if len(proofs) == 1:
            return next(iter(proofs))
        if proofs:
            raise HarvesterError(
                f"{self._name} has dates with the day first ({proofs['dmy']}) "
                f"and with the month first ({proofs['mdy']}).",
                "Export times as YYYY-MM-DD HH:MM:SS.",
            )
        raise HarvesterError(
            f"{self._name}: the date {day} is ambiguous: none shows whether the day or the month is first.",
            "Export times as YYYY-MM-DD HH:MM:SS, or set `date_order` to dmy or mdy on a source of files.",
        )


def parse_times(texts: Column, name: str = "The input") -> Column:
    """For texts that are not a column of a file; `InputFile.rows` does this for those that are."""
    return TimeReader(name, lambda: [texts]).parse(texts)


def _tidied(texts: Column) -> pa.Array:
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    texts = pc.utf8_trim(
        pc.replace_substring_regex(texts, r"[\s\x{a0}\x{202f}]{2,}|[\x{a0}\x{202f}]", " "), " '\"="
    )
    return pc.replace_substring_regex(texts, _COMPACT, r"\1-\2-\3 \4:\5:\6\7")


def _from_numbers(texts: pa.Array) -> pa.Array:
    """The size tells the unit: for the years 1980 to 2128, no two units overlap."""
    numbers = pc.replace_substring(texts, ",", ".").cast(pa.float64())

    def between(low: float, high: float) -> pa.Array:
        return pc.if_else(pc.and_(pc.greater(numbers, low), pc.less(numbers, high)), numbers, None)

    serial_milliseconds = pc.round(pc.multiply(pc.subtract(between(29e3, 83e3), _SERIAL_OF_1970), 86_400e3))
    epochs = (pc.multiply(between(3e8 * unit, 5e9 * unit), _SECOND / unit) for unit in (1, 1e3, 1e6, 1e9))
    return pc.round(pc.coalesce(pc.multiply(serial_milliseconds, 1e3), *epochs)).cast(pa.int64())
