"""The order of scripts that have no times: those that build a table go before those that read it."""

from collections.abc import Iterator, Sequence

from harvester.masking.outline import outline

_Name = tuple[str, ...]


def builders_first(scripts: Sequence[Sequence[str]], dialect: str) -> list[int]:
    """Each script is its statements. Gives their indexes; ties and cycles keep the given order."""
    touched = [_Touched(statements, dialect) for statements in scripts]
    by_table: dict[str, list[tuple[_Name, int]]] = {}
    for index, script in enumerate(touched):
        for name in sorted(script.made | script.written | script.read):
            by_table.setdefault(name[-1], []).append((name, index))

    def earlier(index: int) -> Iterator[int]:
        script = touched[index]
        for name in sorted(script.written | script.read | script.dropped):
            for other_name, other in by_table.get(name[-1], ()):
                if (
                    other != index
                    and _is_same(name, other_name)
                    and script.waits(name, touched[other], other_name)
                ):
                    yield other

    order: list[int] = []
    visited: set[int] = set()
    for root in range(len(scripts)):
        stack = [] if root in visited else [(root, earlier(root))]
        visited.add(root)
        while stack:
            index, waiting_for = stack[-1]
            following = next((other for other in waiting_for if other not in visited), None)
            if following is None:
                order.append(stack.pop()[0])
            else:
                visited.add(following)
                stack.append((following, earlier(following)))
    return order


class _Touched:
    def __init__(self, statements: Sequence[str], dialect: str) -> None:
        self.made: set[_Name] = set()
        self.written: set[_Name] = set()
        self.dropped: set[_Name] = set()
        self.read: set[_Name] = set()
        for statement in statements:
            found = outline(statement, dialect)
            targets = {"create": self.made, "drop": self.dropped}.get(found.verb.lower(), self.written)
            targets.update(tuple(part.lower() for part, _ in name) for name in found.targets)
            self.read.update(tuple(part.lower() for part, _ in name) for name in found.mentions)
        self.dropped -= self.made
        self.written -= self.made
        self.read -= self.made | self.written | self.dropped

    def waits(self, name: _Name, other: "_Touched", other_name: _Name) -> bool:
        """Making a table comes first, then filling it, then reading it, then dropping it."""
        if other_name in other.made or name in self.dropped:
            return True
        return name in self.read and other_name in other.written


def _is_same(one: _Name, other: _Name) -> bool:
    return all(a == b for a, b in zip(reversed(one), reversed(other), strict=False))
