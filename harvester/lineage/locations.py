"""Names the places outside the warehouse that loads read and unloads write."""

import re

from harvester.lineage.unresolved import Unresolved
from harvester.masking.literals import is_masked
from harvester.names import as_location

_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")
_CONTAINER_FIRST = re.compile(r"(abfss?|wasbs?)://", re.IGNORECASE)  # container@account is no credential
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_CLOCK = r"(?:[T_ -]?[012]\d(?:[:_-]?[0-5]\d){0,2}(?:\.\d+)?Z?)?"
_DATE = rf"(?:19|20)\d\d[-_/]?(?:0[1-9]|1[0-2])(?:[-_/]?[0-3]\d{_CLOCK}(?:/[012]\d(?=/))?)?"
_VARYING = re.compile(
    rf"""(?<![0-9a-z]){_UUID}(?![0-9a-z])
    | (?<!\d)(?:{_DATE}|1\d{{9}}(?:\d{{3}})?|[012]\d:[0-5]\d(?::[0-5]\d)?)(?!\d)
    | (?:(?<=year=)|(?<=month=)|(?<=day=)|(?<=hour=)|(?<=minute=))\d+
    | __Gen\d+__""".replace("[T_ -]", r"[T_\ -]"),
    re.IGNORECASE | re.VERBOSE,
)


def location(url: str) -> str:
    """A URL or path without its secrets, and with `*` for the parts that change from run to run."""
    if not url or is_masked(url):
        raise Unresolved("dynamic_sql", "a location is not in the stored text")
    if not _CONTAINER_FIRST.match(url):
        url = _CREDENTIALS.sub("", url)
    url = re.split(r"[?#]", url.strip(), maxsplit=1)[0]
    scheme, separator, rest = url.partition("://")
    if not separator:
        return as_location(_VARYING.sub("*", url))
    host, slash, path = rest.partition("/")
    return f"{scheme.lower()}://{host}{slash}{_VARYING.sub('*', path)}"
