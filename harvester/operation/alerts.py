"""Sending each incident once to each destination that it concerns, through apprise.

A destination's URL is a secret: nothing here repeats it.
"""

import hashlib
import logging
import re
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

import apprise
import msgspec

from harvester.config import Config
from harvester.config.operation import Destination
from harvester.lake.reader import Reader
from harvester.lake.store import Store
from harvester.operation.incidents import Incident, Message, incidents
from harvester.phrases import counted
from harvester.questions.check.findings import Waiver
from harvester.questions.coverage import Tally
from harvester.questions.places import log_end
from harvester.questions.report.accepting import Acceptance
from harvester.questions.report.answer import SourceStatus
from harvester.records import Notice

_STATE = "alerts"
_LEAST_PERIOD, _LONGEST_PERIOD = timedelta(days=1), timedelta(days=7)
_RETRY_FOR = timedelta(days=7)
_MOST_MESSAGES = 10  # to one destination in one run
# Chat services turn these into a notice to everyone, and anyone can put one in a table's name.
_MENTION = re.compile(r"@(?=everyone|here|channel|all\b|room\b)", re.IGNORECASE)
# apprise escapes text for Slack, but then restores <!channel>, <@user> and <url|label>, by their closing `>`.
_SLACK_MARKUP = re.compile(r"(?:[!@]|://).*")
_ZERO_WIDTH_SPACE = "\u200b"
_SECONDS_FOR_A_MESSAGE = 60

# apprise's log lines quote URLs and servers' replies.
logging.getLogger("apprise").propagate = False


class _Due(msgspec.Struct, frozen=True):
    key: str
    message: Message
    since: datetime


class _Mailbox(msgspec.Struct):
    """Of one destination."""

    known: set[str] = msgspec.field(default_factory=set)  # the open incidents that have been dealt with
    due: list[_Due] = msgspec.field(default_factory=list)


class _State(msgspec.Struct):
    salt: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    judged_to: datetime | None = None
    mailboxes: dict[str, _Mailbox] = msgspec.field(default_factory=dict)


def send_alerts(
    reader: Reader,
    config: Config,
    sources: Sequence[SourceStatus],
    columns: Tally,
    now: datetime,
    waivers: Sequence[Waiver],
) -> list[Notice]:
    """A notice for each destination that did not take all of its alerts."""
    state = msgspec.convert(reader.store.read_state(_STATE) or {}, _State)
    end = log_end(reader)
    period = min(max(end - (state.judged_to or end), _LEAST_PERIOD), _LONGEST_PERIOD)
    accept = Acceptance(waivers, now.date())
    open_now = list(incidents(reader, period, sources, columns, config.completeness_target, accept))
    destinations = _by_digest(config.alerts, state.salt)
    state.judged_to = end
    state.mailboxes = {digest: state.mailboxes.get(digest, _Mailbox()) for digest in destinations}
    for digest, entries in destinations.items():
        _queue(state.mailboxes[digest], open_now, entries, now)
    _save(reader.store, state)  # first, so that a lake that cannot be written repeats no alert
    notices = []
    for digest, entries in destinations.items():
        mailbox, url = state.mailboxes[digest], entries[0].url.get_secret_value()
        for _ in _send(url, mailbox):
            _save(reader.store, state)
        name = f"destination {config.alerts.index(entries[0]) + 1} under `alerts`"
        if not _is_deliverable(url):
            notices.append(Notice(f"The URL of {name} is not one that apprise knows.", "Correct it."))
        elif mailbox.due:
            failure = f"Could not deliver {counted(len(mailbox.due), 'alert')} to {name}."
            notices.append(Notice(failure, "The next run tries again."))
    return notices


def _by_digest(destinations: Sequence[Destination], salt: str) -> dict[str, list[Destination]]:
    """The state knows a URL by a slow, salted digest, since it may hold a short password."""
    found: dict[str, list[Destination]] = {}
    for destination in destinations:
        url = destination.url.get_secret_value().encode()
        digest = hashlib.pbkdf2_hmac("sha256", url, salt.encode(), 20_000, 8).hex()
        found.setdefault(digest, []).append(destination)
    return found


def _queue(mailbox: _Mailbox, open_now: list[Incident], entries: list[Destination], now: datetime) -> None:
    """A cleared incident is forgotten, so it is sent again if it recurs. A failed alert stays due."""
    keys = {incident.key for incident in open_now}
    mailbox.due = [due for due in mailbox.due if due.key in keys or now - due.since < _RETRY_FOR]
    settled = mailbox.known | {due.key for due in mailbox.due}
    known = set()
    for incident in open_now:
        if incident.attempt in settled:
            known.add(incident.attempt)  # its cause was told and is mended, and it has not been tried since
            continue
        known |= {incident.key, *incident.parts}
        if incident.key not in settled and any(_concerns(entry, incident) for entry in entries):
            flooded = len(mailbox.due) >= _MOST_MESSAGES
            mailbox.due.append(_Due(incident.key, incident.headline if flooded else incident.message, now))
    mailbox.known = known


def _concerns(destination: Destination, incident: Incident) -> bool:
    wanted = {owner.casefold() for owner in destination.owners}
    return not wanted or any(owner.casefold() in wanted for owner in incident.message.owners)


def _send(url: str, mailbox: _Mailbox) -> Iterator[None]:
    """Yields after each delivery. A flood ends with one message that lists the rest."""
    batches = [[due] for due in mailbox.due]
    if len(batches) > _MOST_MESSAGES:
        batches[_MOST_MESSAGES - 1 :] = [mailbox.due[_MOST_MESSAGES - 1 :]]
    failed = False
    for batch in batches:
        if _deliver(url, batch[0].message if len(batch) == 1 else _digest_of(batch)):
            sent = {due.key for due in batch}
            mailbox.due = [due for due in mailbox.due if due.key not in sent]
            yield
        elif failed:
            return  # one refusal may be of that message; after two, the service is down
        else:
            failed = True


def _digest_of(batch: list[_Due]) -> Message:
    titles = [due.message.title for due in batch[:20]]
    return Message(
        f"{len(batch):,} more lineage incidents", "\n".join([*titles, "The report lists them all."])
    )


def _save(store: Store, state: _State) -> None:
    store.write_state(_STATE, msgspec.to_builtins(state))


def _is_deliverable(url: str) -> bool:
    return bool(_client(url))


def _deliver(url: str, message: Message) -> bool:
    """Whether the service accepted it."""
    return bool(
        _client(url).notify(
            title=_without_mentions(message.title),
            body=_without_mentions(message.body),
            notify_type=apprise.NotifyType.WARNING,
            body_format=apprise.NotifyFormat.TEXT,  # apprise then escapes it for each service
            timeout=_SECONDS_FOR_A_MESSAGE,
        )
    )


def _client(url: str) -> apprise.Apprise:
    # A redirect turns the POST into a GET, and a login page answers that with success.
    asset = apprise.AppriseAsset(app_id="harvester", app_desc="Lineage harvester", http_redirects=False)
    client = apprise.Apprise(asset=asset)
    try:
        if not client.add([url]) and url.lower().startswith(("http://", "https://")):
            client.add([_as_json_webhook(url)])
    except ValueError:
        client.clear()
    return client


def _as_json_webhook(url: str) -> str:
    parts = urlsplit(url)
    # apprise keeps a parameter for itself unless its name starts with a dash.
    query = urlencode([(f"-{name}", value) for name, value in parse_qsl(parts.query, keep_blank_values=True)])
    return parts._replace(scheme="jsons" if parts.scheme == "https" else "json", query=query).geturl()


def _without_mentions(text: str) -> str:
    text = _SLACK_MARKUP.sub(lambda rest: rest[0].replace(">", "\u203a"), text)
    return _MENTION.sub("@" + _ZERO_WIDTH_SPACE, text)
