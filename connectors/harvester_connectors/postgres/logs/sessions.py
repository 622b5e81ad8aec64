"""From the server's messages to queries: which ran, in which session, and which of them failed.

Up to four witnesses tell of a statement: log_statement and pgAudit as it starts, auto_explain and its
duration as it ends. It is one query however many do. Transactions are left to the replay, which sees BEGIN,
COMMIT and ROLLBACK as statements. Only the rollbacks that no witness tells of are put in here.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from datetime import datetime
from hashlib import blake2b
from typing import Any

from harvester_connectors.postgres.logs import messages, reports
from harvester_connectors.postgres.logs.entries import FAILURES, Entry
from harvester_connectors.postgres.logs.reports import AUDIT, PLAN, Report
from harvester_connectors.postgres.logs.rows import Row, Rows
from harvester_connectors.postgres.search_path import binds_a_setting, with_bound_search_path
from harvester_connectors.postgres.server import own_queries

_START, _DURATION = "s", "d"  # the other two witnesses
_LOOSE_KEPT = 20  # of pgAudit's statements, for a CALL that only its duration tells of
_INNER_KEPT = 10_000  # of a session, and a hundredth of that in the cursor
_SESSIONS_KEPT = 300  # in the cursor, of each kind
_STATEMENT = re.compile(
    r"(?:duration: (?P<milliseconds>\d{1,12}(?:\.\d+)?) ms(?: +|\Z))?"
    r"(?:(?P<verb>statement|execute (?!fetch from )[^\n]*?):(?:\s+|\Z))?"
)
_CONNECTED = re.compile(
    r"connection authorized: user=(.*?) database=(\S+)(?: application_name=(.*?)(?: SSL| GSS|$))?"
)
_CLIENT = re.compile(r" - \S+:\d+$")  # the address that PgBouncer may add to an application's name
_SESSION_OVER = (
    "disconnection:",
    "unexpected EOF on client",
    "connection received:",
    "connection authorized:",
)
_SET_CONFIG = re.compile(
    r"""select\s+(?:pg_catalog\.)?set_config\(\s*'search_path',\s*'([\w\s,"$]*)',\s*(true|false)\s*\)[\s;]*""",
    re.IGNORECASE,
)
_ROLLS_BACK = re.compile(r"rollback|abort", re.IGNORECASE)
_SERVER_STARTS = "database system is ready to accept"
_FIRST_WORD = re.compile(r"[\s(]*(\w*)")
_ONLY_IF_ALL = re.compile(r"\s*(?:select(?!.*\binto\b)|call|do)\b", re.IGNORECASE | re.DOTALL)
_SAVEPOINT = re.compile(r"\s*savepoint\s+(\w+|\"[^\"]*\")", re.IGNORECASE)
_WRITES = re.compile(r"\s*(?:insert|update|delete|merge|create)\b", re.IGNORECASE)
_STARTS_AFRESH = re.compile(
    r"\s*(?:create|drop|alter|truncate|set|delete(?!.*\bwhere\b))\b", re.I | re.DOTALL
)
_RUNS_ITS_OWN = re.compile(r"\s*(?:create|alter)\s+extension\b", re.IGNORECASE)


@dataclass(slots=True)
class _Session:
    """It goes into the cursor, so it holds no SQL."""

    id: str
    user: str = ""
    database: str = ""
    in_transaction: bool = False
    last_id: str = ""  # the newest statement, while an error could still be its own
    last_time: str = ""
    last_checksum: int = 0
    running: bool = False
    repeats: dict[str, int] = field(default_factory=dict)  # of each id at `last_time`
    newest: list[str] = field(default_factory=lambda: ["", "", ""])  # its id, time and virtual transaction
    witnesses: str = ""  # those that have told of the newest statement
    # For a message of several statements, each of which is told of with the whole text: how many are to come.
    untold: dict[str, int] = field(default_factory=dict)
    number: str = ""  # pgAudit's last
    logs_all: bool = False  # log_statement is `all`, so what only others tell of ran inside a statement
    is_opaque: bool = False  # what the newest statement runs is not the user's
    # Each has an id, a time and a virtual transaction. A loose one may yet prove to be inside another.
    children: list[list[str]] = field(default_factory=list)
    loose: list[list[str]] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)  # the checksums of both, with when they were seen
    aborted: str | None = None  # the virtual id of a transaction that pgAudit saw begin, and that failed
    savepoint: str = ""
    # pgAudit tells of a SELECT as it is bound, and log_statement only as it is executed: its checksum and id.
    bound: list[Any] = field(default_factory=list)
    application: str = ""

    def trim(self, most: int) -> None:
        self.children, self.loose = self.children[-most:], self.loose[-most:]
        self.seen = dict(list(self.seen.items())[-most:])


class Sessions:
    def __init__(self, rows: Rows, state: dict[str, Any]) -> None:
        self._rows = rows
        self._open = {key: _Session(*values) for key, values in state.get("open", {}).items()}
        self._used_pids = dict.fromkeys(state.get("used_pids", ()))
        self._own = own_queries()
        self.time: str = state.get("time", "")
        self.logs_statements = False
        self.names_processes = False
        for session in self._open.values():
            # Repeats are counted within one file, so that an id does not depend on which files came before.
            session.repeats = dict(session.repeats) if self.time else {}

    def state(self) -> dict[str, Any]:
        newest = sorted(self._open.items(), key=lambda item: item[1].last_time, reverse=True)
        kept = dict(
            newest[:_SESSIONS_KEPT] + [item for item in newest if item[1].in_transaction][:_SESSIONS_KEPT]
        )
        for session in kept.values():
            if session.last_time != self.time:
                session.repeats = {}
            session.trim(_INNER_KEPT // 100)
        return {
            "time": self.time,
            "open": {key: list(astuple(session)) for key, session in kept.items()},
            "used_pids": list(self._used_pids)[-_SESSIONS_KEPT:],
        }

    def follow(self, entry: Entry) -> None:
        self.time = entry.time or self.time
        if entry.severity in FAILURES:
            self._follow_failure(entry)
        elif start := entry.severity and reports.STARTS.match(entry.message):
            if report := reports.read_report(entry.message, start):
                self._follow_report(entry, report)
            else:
                self._rows.add_unreadable(entry.line, entry.message, self.time)
        elif entry.severity == "LOG":
            self._follow_log(entry)
        elif not entry.severity:
            self._rows.add_unreadable(entry.line, entry.message, self.time)

    def _follow_log(self, entry: Entry) -> None:
        message = entry.message
        start = _STATEMENT.match(message)
        if start and start["verb"]:
            self._logged(entry, message[start.end() :], start["milliseconds"], start["verb"] == "statement")
        elif start and start["milliseconds"] and start.end() == len(message):
            session = self._session(entry)
            if session.running:
                self._last_row(session).end = entry.time or None
                session.running = False
        elif message.startswith(_SESSION_OVER):
            self._end(entry.session or entry.pid, entry)
            if connected := _CONNECTED.match(message):
                session = self._session(entry)
                session.user, session.database, named = connected.groups("")
                session.application = _CLIENT.sub("", named)
        elif message.startswith(_SERVER_STARTS):
            for key in list(self._open):
                self._end(key, entry)

    def _logged(self, entry: Entry, text: str, milliseconds: str | None, is_simple: bool) -> None:
        session = self._session(entry)
        if session.bound and not (milliseconds or is_simple) and session.bound[0] == _checksum(text):
            self._rows.discard(session.bound[1])
        session.bound = []
        told = milliseconds and session.witnesses and not {_START, _DURATION} & set(session.witnesses)
        if told and (session.last_checksum == _checksum(text) or _kind(text) == "execute"):
            session.witnesses += _DURATION
            if session.last_id and session.witnesses[0] == AUDIT:
                self._last_row(session).end = entry.time or None
            self._adopt(session, entry, milliseconds)
        else:
            self._ran(session, entry, text, _DURATION if milliseconds else _START, milliseconds)
        session.running = bool(session.last_id) and not milliseconds
        if milliseconds and is_simple:  # the extended protocol commits after this, and that can still fail
            session.last_id = ""

    def _ran(
        self, session: _Session, entry: Entry, text: str, witness: str, milliseconds: str | None
    ) -> None:
        """The session's newest statement."""
        self.logs_statements = True
        self.names_processes |= bool(entry.pid or entry.session)
        session.witnesses, session.last_checksum = witness, _checksum(text)
        session.children, session.seen, session.untold = [], {}, {}
        if not text.strip("; \n") or text in self._own:
            session.last_id, session.running, session.is_opaque = "", False, True
            return
        row = self._add(session, entry, text)
        if entry.detail and binds_a_setting(text):
            row.text = with_bound_search_path(text, entry.detail)
        # A function's arguments are masked, but what SET names is not.
        if call := _SET_CONFIG.fullmatch(text):
            row.text = "SET {}search_path = {}".format(
                "LOCAL " * (call[2].lower() == "true"), call[1] or "''"
            )
        if milliseconds:
            row.start, row.end, row.milliseconds = None, row.start, float(milliseconds)
        if entry.cut and not text.endswith(";") and not messages.CONTROL.fullmatch(text):
            row.problem = "text_cut_off"
        session.last_id, session.newest = row.query_id, [row.query_id, entry.time, entry.transaction]
        session.running, session.is_opaque = not milliseconds, bool(_RUNS_ITS_OWN.match(text))
        parts = messages.statements(text)
        session.in_transaction = messages.in_transaction_after(parts, session.in_transaction)
        if len(parts) > 1:
            session.seen = {str(_checksum(part)): "" for part, _ in parts}
            session.untold = dict(Counter(_kind(part) for _, part in parts))
        if witness == _START:
            session.loose, session.aborted = [], None
            session.logs_all = "log_statement" not in text and (
                session.logs_all or any(_ONLY_IF_ALL.match(part) for _, part in parts)
            )
        elif witness == AUDIT:
            session.loose = [*session.loose[-_LOOSE_KEPT:], session.newest]
            named = (_SAVEPOINT.match(part) for part, _ in reversed(parts))
            session.savepoint = next((name[1] for name in named if name), session.savepoint)
            session.savepoint *= session.in_transaction
        else:
            self._adopt(session, entry, milliseconds)
            session.aborted = None if witness == _DURATION else session.aborted

    def _follow_report(self, entry: Entry, report: Report) -> None:
        session = self._session(entry)
        if report.text is not None and not report.text.strip():
            return
        is_again = bool(report.number) and report.number == session.number
        session.number = report.number or session.number
        if report.text is None:
            if not (is_again or session.logs_all):
                row = self._add(session, entry, "")
                row.text, row.problem = None, "text_hidden"
                self.logs_statements = self.names_processes = True
            return
        if report.witness == AUDIT and session.aborted is not None:
            self._leave_aborted(session, entry, report.text)
        newest, children = session.newest, session.children[-1:]
        self._place(session, entry, report, is_again)
        if report.command == "SELECT" and not is_again:
            made = [session.newest] if session.newest is not newest else session.children[-1:]
            session.bound = [_checksum(report.text), made[0][0]] if made and made != children else []

    def _place(self, session: _Session, entry: Entry, report: Report, is_again: bool) -> None:
        """It is the newest statement, or ran inside that, or is the next."""
        assert report.text
        shares_number = is_again and not report.is_first
        if not entry.nested and self._is_newest(session, report, is_again):
            if report.witness == PLAN:
                self._adopt(session, entry, report.milliseconds)
        elif session.logs_all:
            # A cursor's plan is logged when it is closed, which may be long after it was opened.
            if report.witness == AUDIT or entry.nested or _WRITES.match(report.text):
                self._inside(session, entry, report, session.newest[0])
        elif shares_number or entry.nested:
            self._inside(session, entry, report, session.newest[0] if shares_number else None)
        else:
            is_expression = report.witness == AUDIT and not report.text.lstrip().startswith("(")
            text = reports.as_statement(report) if is_expression else report.text
            self._ran(session, entry, text, report.witness, report.milliseconds)
            session.last_checksum = _checksum(report.text)
            session.running |= bool(session.untold and session.last_id)
            self._tick_off(session, report)

    def _is_newest(self, session: _Session, report: Report, is_again: bool) -> bool:
        """Whether it tells of the newest statement, and not of another run of the same text."""
        is_new_witness, checksum = report.witness not in session.witnesses, str(_checksum(report.text or ""))
        if report.was_prepared and _START in session.witnesses and is_new_witness:
            found = session.running
        elif checksum != str(session.last_checksum):
            found = session.running and session.seen.get(checksum) == ""  # one statement of its message
        elif report.witness == AUDIT and _DURATION in session.witnesses:
            found = False
        elif is_again or is_new_witness or session.witnesses[0] != report.witness:
            found = True
        else:
            found = self._tick_off(session, report)
        session.witnesses += report.witness * (found and is_new_witness)
        return found

    def _tick_off(self, session: _Session, report: Report) -> bool:
        """Whether the message has one more statement that this could be the report of."""
        kinds = (_kind(report.command), "with", *["create"] * (report.command == "SELECT"))
        if report.witness == PLAN:
            kinds = ("select", "insert", "update", "delete", "merge", "with", "create")
        kind = next((kind for kind in kinds if session.untold.get(kind)), None)
        if kind:
            session.untold[kind] -= 1
        return kind is not None

    def _inside(self, session: _Session, entry: Entry, report: Report, parent_id: str | None) -> None:
        """A trigger or a loop repeats its statements. Once is enough, until a table is made anew."""
        text, checksum = reports.as_statement(report), str(_checksum(report.text or ""))
        when = entry.transaction or entry.time[:16] or "once"
        is_running = session.running and session.witnesses[:1] in (_START, AUDIT)
        if checksum in session.seen and (parent_id or session.seen[checksum] == when):
            return
        if session.is_opaque and (parent_id or is_running):
            return
        self.logs_statements = self.names_processes = True
        if _STARTS_AFRESH.match(text):
            session.seen = {key: when for key, when in session.seen.items() if not when}
        session.seen[checksum] = when
        row = self._add(session, entry, text)
        row.parent_id = parent_id or None
        (session.children if parent_id else session.loose).append(
            [row.query_id, entry.time, entry.transaction]
        )
        if len(session.children) + len(session.loose) > 3 * _INNER_KEPT:
            session.trim(_INNER_KEPT)

    def _adopt(self, session: _Session, entry: Entry, milliseconds: str | None) -> None:
        """The newest statement has ended, and what ran while it did was inside it."""
        start = _seconds(entry.time) - float(milliseconds or 0) / 1000 - (0.001 if "." in entry.time else 1)
        since = session.loose.index(session.newest) + 1 if session.newest in session.loose else 0
        inside = [ran for ran in session.loose[since:] if _seconds(ran[1]) >= start]
        for row in self._amended(session, inside):
            row.parent_id = session.newest[0]
        session.children, session.loose = session.children + inside, []

    def _leave_aborted(self, session: _Session, entry: Entry, text: str) -> None:
        """pgAudit is silent in a transaction that has failed, so also about what ends that."""
        goes_on = session.savepoint and session.aborted == entry.transaction and _kind(text) != "begin"
        session.aborted, session.in_transaction = None, bool(goes_on)
        row = self._add(session, entry, f"ROLLBACK TO {session.savepoint}" if goes_on else "ROLLBACK")
        row.transaction_id = None

    def _follow_failure(self, entry: Entry) -> None:
        session = self._session(entry)
        text = entry.statement
        if text is None:  # a FATAL with no statement ended an idle session
            is_last = entry.severity == "ERROR" and (session.running or not session.in_transaction)
            is_last &= session.witnesses != PLAN
        else:
            is_last = (
                session.running and not entry.before_execution and _checksum(text) == session.last_checksum
            )
            # pgAudit has not yet told of a statement that is refused as it is read.
            is_last &= not (entry.position and session.witnesses[:1] == AUDIT and not session.untold)
        row = None
        if is_last := is_last and bool(session.last_id):
            row = self._last_row(session)
            row.text = row.text or text
        elif text is not None and text not in self._own:
            row = self._add(session, entry, text)
        elif entry.severity == "ERROR" and session.in_transaction:
            row = self._add(session, entry, "")
            row.text, row.problem = None, "text_hidden"
        if row:
            row.status, row.error = "failed", entry.message
            self._undo_inside(session, entry, row, is_last)
            if text and ";" in text and (is_last or not session.logs_all):
                self._keep_committed(session, entry, row, text, is_last)
        if session.in_transaction and session.witnesses[:1] == AUDIT:
            session.aborted = entry.transaction
        session.last_id, session.running, session.witnesses = "", False, ""
        session.children, session.loose, session.last_checksum = [], [], 0
        if entry.severity != "ERROR":
            self._end(entry.session or entry.pid, entry)

    def _undo_inside(self, session: _Session, entry: Entry, failed: Row, is_last: bool) -> None:
        """What a failed statement ran is undone, unless a procedure had committed it."""
        inside = session.children if is_last else []
        if (entry.nested or _DURATION in session.witnesses) and not session.witnesses.endswith(AUDIT):
            inside = inside + [ran for ran in session.loose if ran[0] != session.newest[0]]
        for row in self._amended(session, [ran for ran in inside if ran[2] == entry.transaction]):
            row.status, row.parent_id = "rolled_back", row.parent_id or failed.query_id

    def _keep_committed(self, session: _Session, entry: Entry, failed: Row, text: str, is_last: bool) -> None:
        """A message may hold a COMMIT. What that kept is a query of its own, just before the failure."""
        began, ended = (vxid.partition("/")[2] for vxid in (session.newest[2], entry.transaction))
        is_counted = is_last and session.witnesses[:1] == _START and "0" not in (began, ended)
        count = int(ended) - int(began) if is_counted and began.isdigit() and ended.isdigit() else None
        failure = messages.Failure(entry.message, entry.position, count if (count or 0) >= 0 else None)
        certain, possible = messages.ended_before(text, failure)
        for part, name, problem in ((certain, "done", None), (possible, "maybe", "outcome_unknown")):
            if part:
                row = self._row(session, f"{failed.query_id}-{name}", part, failed.start or failed.end)
                self._rows.add(row).problem = problem
                self._rows.put_last(failed)

    def _session(self, entry: Entry) -> _Session:
        key = entry.session or entry.pid
        session = self._open.get(key)
        if session and key and _is_someone_else(session, entry):
            self._end(key, entry)
            session = None
        if session is None:
            # The bare pid, until it is seen to be reused: then two files that are harvested apart agree.
            session = self._open[key] = _Session(f"{key}@{entry.time}" if key in self._used_pids else key)
        session.user = entry.user or session.user
        session.database = entry.database or session.database
        if entry.application not in ("", "[unknown]", session.application):
            session.application = _CLIENT.sub("", entry.application)
        return session

    def _end(self, key: str, entry: Entry) -> None:
        session = self._open.pop(key, None)
        if session and session.last_time and "." not in key:
            self._used_pids[key] = None
        if session and session.in_transaction and key:
            self._add(session, Entry(entry.line, entry.time, _pid_of(key)), "ROLLBACK")

    def _add(self, session: _Session, entry: Entry, text: str) -> Row:
        """The id is made of what all three layouts say, so that they can be harvested together."""
        if entry.time != session.last_time:
            session.last_time, session.repeats = entry.time, {}
        query_id = blake2b(f"{entry.time}|{entry.pid}|{text}".encode(), digest_size=10).hexdigest()
        repeat = session.repeats[query_id] = session.repeats.get(query_id, 0) + 1
        row = self._row(session, f"{query_id}-{repeat}" if repeat > 1 else query_id, text, entry.time)
        # With no BEGIN, only this ties an error to what it undoes. A text with a ROLLBACK spans several ids.
        if entry.transaction[-2:] not in ("", "/0") and not (
            session.in_transaction or _ROLLS_BACK.search(text)
        ):
            row.transaction_id = f"{session.id}:{entry.transaction}"
        return self._rows.add(row)

    def _last_row(self, session: _Session) -> Row:
        return self._rows.add(
            self._row(session, session.last_id, None, session.newest[1] or session.last_time)
        )

    def _amended(self, session: _Session, ran: Iterable[list[str]]) -> list[Row]:
        return [self._rows.add(self._row(session, query_id, None, time)) for query_id, time, _ in ran]

    def _row(self, session: _Session, query_id: str, text: str | None, time: str | None) -> Row:
        who = (session.user or None, session.id or None, session.database or None)
        return Row(query_id, text, time or None, *who, application=session.application or None)


def _is_someone_else(session: _Session, entry: Entry) -> bool:
    return bool(session.user and entry.user and session.user != entry.user) or bool(
        session.database and entry.database and session.database != entry.database
    )


def _pid_of(key: str) -> str:
    """A session id is the process's start time and its pid, both in hexadecimal."""
    found = re.fullmatch(r"[0-9a-f]+\.([0-9a-f]{1,8})", key)
    return str(int(found[1], 16)) if found else key


def _checksum(text: str) -> int:
    return zlib.crc32(text.strip("; \t\n").encode())


def _kind(statement: str) -> str:
    return _FIRST_WORD.match(statement)[1].lower()  # type: ignore[index]


def _seconds(time: str) -> float:
    """For the distance between two times of a session, so the zone is of no account."""
    try:
        found = re.match(r"[\d-]{10}[ T][\d:.]+", time)
        return (datetime.fromisoformat(found[0]) - datetime.min).total_seconds() if found else float(time)  # noqa: DTZ901
    except ValueError:
        return 0
