"""Times, as exports spell them and as people type them.

The command line imports this for its options, so Arrow and DuckDB are imported only on use.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from itertools import chain
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo

from harvester.errors import HarvesterError
from harvester.sql_files import load_sql

if TYPE_CHECKING:
    import pyarrow as pa

DateOrder = Literal["dmy", "mdy"]

# DuckDB's own names would not do: to it BST is Bangladesh, and CET moves with the summer.
_ABBREVIATIONS = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT", -4: "AST EDT",
    -3.5: "NST", -3: "BRT ADT", -2.5: "NDT", -2: "BRST", 0: "Z UT UTC GMT UCT WET",
    1: "CET MET MEZ WEST WAT BST", 2: "CEST MEST MESZ EET SAST CAT", 3: "EEST MSK EAT IDT", 5: "PKT",
    5.5: "IST", 7: "WIB ICT", 8: "HKT SGT AWST WITA PHT", 9: "JST KST WIT", 9.5: "ACST", 10: "AEST",
    10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
_HOURS = {name: hours for hours, names in _ABBREVIATIONS.items() for name in names.split()}
# Abbreviations that stand for several zones, and the one that is taken unless a setting says otherwise.
AMBIGUOUS_ZONES = {"CST": "US Central", "IST": "India"}

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGO = re.compile(r"(\d{1,6}) ?(m|min|minutes?|h|hours?|d|days?|w|weeks?)( ago)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_HOUR = 3_600_000_000  # in microseconds
_FIRST, _LAST = -62_135_596_800_000_000, 253_402_300_799_999_999  # of the years 1 to 9999


def parse_time(value: str | date) -> datetime:
    """An option's time, in UTC. It is spelt as in a file, or counted back from now."""
    text = " ".join((value if isinstance(value, str) else value.isoformat()).split())
    with suppress(HarvesterError, OverflowError, UnicodeError):
        if time := _relative(text.lower()) or _absolute(text):
            return time
    raise HarvesterError(
        f"Cannot read {value!r} as a time.",
        "Put the year first, as in 2026-11-25, '2026-11-25 14:30' or 2026-11-25T14:30+01:00, or say "
        "'3 days ago'.",
    )


def _relative(text: str) -> datetime | None:
    now = datetime.now(UTC)
    if ago := _AGO.fullmatch(text):
        return now - timedelta(**{_UNITS[ago[2][0]]: int(ago[1])})
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return {"now": now, "today": today, "yesterday": today - timedelta(days=1)}.get(text)


def _absolute(text: str) -> datetime | None:
    import pyarrow as pa

    reader = TimeReader(text)
    time = reader.parse(pa.array([text]))[0]
    # An option has no summary in which to warn that CST was taken for US Central.
    return _EPOCH + time.value * _MICROSECOND if time.is_valid and not reader.assumed_zones else None


def find_zone(name: str) -> tzinfo | None:
    """An offset, an abbreviation, or a name such as Europe/Paris."""
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])([01]?\d)(?::?([0-5]\d))?", name, re.IGNORECASE):
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-distance if offset[1] == "-" else distance)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


class TimeReader:
    """Reads the times of one file. `all_times` gives every one of them, should a date be ambiguous."""

    def __init__(
        self,
        name: str,
        all_times: Callable[[], Iterable[pa.Array]] = tuple,
        date_order: DateOrder | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        self._name = name
        self._all_times = all_times
        self._date_order = date_order
        self._zone = zone
        self.assumed_zones: set[str] = set()

    def parse(self, texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Timestamps in UTC. A text that is no time becomes null."""
        import pyarrow as pa
        import pyarrow.compute as pc

        in_utc = pa.timestamp("us", "UTC")
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), in_utc)
        # Most logs are in ISO 8601, or would be but for a space before the zone, and a cast reads those.
        iso = pc.replace_substring_regex(texts, " UTC$", "Z")
        iso = pc.replace_substring(pc.replace_substring(iso, " +", "+"), " -", "-")
        # A cast that fails is slow to do so, hence the trial on a few.
        for kind in (in_utc,) if self._zone else (in_utc, pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                iso[:20].cast(kind)
                instants = iso.cast(kind).cast(pa.int64())
                break
        else:
            instants = self._instants(_taken_apart(texts))
        # 9999-12-31 23:00 -0800 is in the year 10000, which Python cannot hold.
        instants = pc.min_element_wise(instants, _LAST, skip_nulls=False)
        return pc.max_element_wise(instants, _FIRST, skip_nulls=False).cast(in_utc)

    def _instants(self, parts: pa.Table) -> pa.Array:
        """Python looks up the offset of each distinct zone and hour, of which a log has few."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if self._date_order is None and not parts["dmy"].equals(parts["mdy"]):
            self._date_order = self._settle_order(parts)
        local = parts[self._date_order or "dmy"]
        hours = pc.binary_join_element_wise(parts["zone"], pc.divide(local, _HOUR).cast(pa.string()), "|")
        distinct = hours.combine_chunks().dictionary_encode()
        offsets = pa.array(
            [self._offset(*key.split("|")) for key in distinct.dictionary.to_pylist()], pa.int64()
        )
        return pc.coalesce(
            parts["instant"], pc.subtract(local, offsets.take(distinct.indices))
        ).combine_chunks()

    def _offset(self, name: str, hour: str) -> int | None:
        if not name:
            zone: tzinfo | None = self._zone or UTC
        elif name.upper() in AMBIGUOUS_ZONES and self._zone:
            zone = self._zone
        else:
            zone = find_zone(name) or self._zone
            self.assumed_zones |= {name.upper()} & AMBIGUOUS_ZONES.keys()
        offset = zone.utcoffset(_EPOCH + min(int(hour) * _HOUR, _LAST) * _MICROSECOND) if zone else None
        return None if offset is None else offset // _MICROSECOND

    def _settle_order(self, parts: pa.Table) -> DateOrder:
        """Day or month first: only a date that cannot be read the other way may decide."""
        import pyarrow.compute as pc

        orders: tuple[tuple[DateOrder, DateOrder], ...] = (("dmy", "mdy"), ("mdy", "dmy"))
        proofs: dict[DateOrder, str] = {}
        for found in chain([parts], map(_taken_apart, self._all_times())):
            for order, other in orders:
                if days := found["day"].filter(pc.and_(found[order].is_valid(), found[other].is_null())):
                    proofs.setdefault(order, days[0].as_py())
        if len(proofs) == 1:
            return next(iter(proofs))
        if proofs:
            raise HarvesterError(
                f"{self._name} has dates with the day first ({proofs['dmy']}) "
                f"and with the month first ({proofs['mdy']}).",
                "Export times as YYYY-MM-DD HH:MM:SS.",
            )
        day = parts["day"].filter(pc.not_equal(parts["dmy"], parts["mdy"]))[0]
        raise HarvesterError(
            f"{self._name}: the date {day} is ambiguous: none shows whether the day or the month is first.",
            "Export times year first, or give --date-order (`date_order` on a source): dmy or mdy.",
        )


def _taken_apart(texts: pa.Array | pa.ChunkedArray) -> pa.Table:
    import pyarrow as pa

    from harvester import diskless

    rows = pa.table({"place": pa.arange(0, len(texts)), "text": texts})
    with diskless.connect() as db:
        db.register("texts", rows.__arrow_c_stream__())  # given the table, DuckDB would import pandas
        return db.sql(load_sql(__file__, "times.sql")).to_arrow_table()
