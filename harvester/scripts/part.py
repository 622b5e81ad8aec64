"""What a script is split into."""

from typing import NamedTuple


class Part(NamedTuple):
    """One plain statement of a script."""

    sql: str
    conditional: bool = False  # in a branch, loop or handler, so it may not have run
