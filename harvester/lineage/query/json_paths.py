"""The steps of a path that SQL gives in a string."""

import re

Step = str | int | None  # a key, a position in an array, or what may lead anywhere

_ROOT = re.compile(r"\s*(?:(?:lax|strict)\s+)?\$")
_STEP = re.compile(
    r"""(?:^|[.:])(?:"([^"\\]*)"|([^\s.:\[\]()"'\\]++)(?!\())
    | \.?\[\s*(?:"([^"\\]*)"|'([^'\\]*)'|([-#\d]+|\*))\s*\]""",
    re.VERBOSE,
)


def steps_in(text: str, dotted: bool = False) -> list[Step]:
    """Of `$.a[0].b`, `{a,0,b}` or `/a/0/b`. Any other text is one key, unless it is `dotted` as `a[0].b`."""
    if text.startswith("{") and text.endswith("}"):
        return [None] if '"' in text else [key.strip() for key in text[1:-1].split(",")]
    if text.startswith("/"):
        return [None] if "~" in text else [*text[1:].split("/")]
    if root := _ROOT.match(text):
        text = text[root.end() :]
    elif not dotted:
        return [text]
    steps: list[Step] = []
    at = 0
    while step := _STEP.match(text, at):
        steps.append(0 if step[5] else step[step.lastindex or 0])
        at = step.end()
    if at == len(text):
        return steps
    # What follows may be more of the last key, or another path.
    return [None] if "$" in text[at:] else [*(steps if text[at] in ".[" else steps[:-1]), None]
