"""Reading a warehouse's system views, some of which a pull can do without."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime

from harvester.errors import SourceError
from harvester.records import Finding, Notice
from harvester_connectors.polling.windows import DeniedError

OWN_MARK = "/* lineage-harvester */"  # starts each query that we send, so that we can leave it out


def notice_of(error: SourceError, adds: str | None, reason: str) -> Notice:
    """`adds` is what an optional view gives. That it is not granted is no failure."""
    if adds and isinstance(error, DeniedError):
        return Notice(f"{error.cause} It would add {adds}.", error.remedy)
    return Notice(error.cause, error.remedy, reason=reason, failed=True)


def findings(
    views: Iterable[str], probe: Callable[[str], datetime | bool], adds: Mapping[str, str]
) -> Iterator[Finding]:
    """`probe` gives a view's newest time, or else whether it has rows."""
    for view in views:
        try:
            found = probe(view)
        except SourceError as error:
            notice = notice_of(error, adds.get(view), "")
            said = notice.message if notice.failed else f"optional, and would add {adds[view]}. {error.cause}"
            yield Finding(view, not notice.failed, said, error.remedy)
            continue
        newest = f", newest row {found:%Y-%m-%d %H:%M:%S} UTC" if isinstance(found, datetime) else ""
        yield Finding(view, True, f"readable{newest if found else ', no rows'}")


def shown(message: object, secrets: Iterable[object]) -> str:
    """A client's message, as one short sentence."""
    text = " ".join(str(message).split())
    for secret in filter(None, secrets):
        text = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", text)
    return text[:400].rstrip(".") + "."
