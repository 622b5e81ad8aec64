"""Credentials, which are never stored, even where literals are kept."""

import re

_SECRET_WORD = (
    r"passw(?:or)?d|passphrase|pwd|secret|token|credential|authorization|identified|iam_role|signature"
    r"|(?:access|account|api|master|private|public|symmetric|encryption|aws|kms)[._]?key|key_id"
)
SECRET_NAME = re.compile(rf"{_SECRET_WORD}|crypt|dblink|openrowset|opendatasource|hmac|^pgp_|^aead\.", re.I)
_SECRET_VALUE = re.compile(
    rf"""(?:{_SECRET_WORD}|\bsig)\w{{0,30}}["']?\s{{0,3}}[=:]|://[^/\s@:]{{0,200}}:[^\s@]{{1,200}}@
    |jdbc:oracle:\w+:[^@]{{1,200}}@|-----BEGIN|\bbearer\s|(?-i:\bA[KS]IA[0-9A-Z]{{16}})""",
    re.I | re.X,
)
_URL = re.compile(r"([A-Za-z0-9+.:-]*://)(.*)", re.S)
_ORACLE_LOGIN = re.compile(r"(?<=:)[^:/]*/.{0,200}@", re.S)  # jdbc:oracle:thin:user/password@host
_QUERY_STRING = re.compile(r"[?#;].*", re.S)
_CONTAINER_AT_ACCOUNT = ("abfs", "wasb", "oci")


def holds_credentials(value: str) -> bool:
    return _SECRET_VALUE.search(value) is not None


def clean_location(location: str) -> str:
    """A URL or a path without its user, password and query string."""
    url = _URL.match(location)
    if not url:
        path = location.partition("?")[0]
        return _ORACLE_LOGIN.sub("", path)
    scheme, rest = url[1], _QUERY_STRING.sub("", url[2])
    authority = rest.partition("/")[0]
    if ":" in authority.partition("@")[0] and "@" in rest:  # a secret key may hold a slash
        return scheme + rest.rpartition("@")[2]
    if "@" in authority and not scheme.lower().startswith(_CONTAINER_AT_ACCOUNT):
        return scheme + rest[authority.rindex("@") + 1 :]
    port = authority.rpartition("]")[2].partition(":")[2]
    cut_in_password = port and (not port.isdigit() or ("@" in url[2] and "/" not in rest))
    return scheme if cut_in_password else scheme + rest
