"""`check`, for the terminal and for a pull request."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from msgspec.structs import astuple

from harvester.outputs.answers.changes import entries_by_table, show_changes, summary
from harvester.outputs.answers.printing import (
    gap_text,
    heading,
    line,
    more,
    name_of,
    show_csv,
    show_gaps,
    show_json,
    words,
)
from harvester.outputs.graph.exports import mermaid_text
from harvester.outputs.tables import Format
from harvester.outputs.terminal import safe_line
from harvester.phrases import counted, few
from harvester.questions.check import Check, Finding, Review
from harvester.questions.gaps import Gap

_MOST_FINDINGS = 30
_MOST_REVIEWS = 15
_MOST_TEXTS = 6
_MOST_LINKS = 15
_MOST_BYTES = 60_000  # GitHub takes 65,536 characters
_MOST_DIFF_LINES = 120
_LONGEST_LINE = 240
_LONGEST_LOGIC = 600


def show_check(answer: Check, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        rows = ((title.lower(), *astuple(item)) for title, _, items in _sections(answer) for item in items)
        return show_csv(["list", *Finding.__struct_fields__], rows, answer.gaps)
    if answer.added or answer.removed or answer.changed or not answer.reviews:
        show_changes(answer)
    if answer.reviews:
        heading("Logic to review")
    for review in answer.reviews[:_MOST_REVIEWS]:
        line("  ", (_reviewed(review), "yellow"))
        for label, text in _review_lines(review):
            line((f"    {label}: ", "dim"), text)
    more(len(answer.reviews) - _MOST_REVIEWS, "  ")
    for title, style, findings in _sections(answer):
        heading(title)
        for finding in findings[:_MOST_FINDINGS]:
            line("  ", (_subject(finding), style), f": {words(finding.reason)}")
            for sentence in _sentences(finding):
                line(f"    {sentence}")
        more(len(findings) - _MOST_FINDINGS, "  ")
    show_gaps(_gaps_in_lake(answer), "in the lake could hide a break")
    line()
    return line((_verdict(answer), "green" if answer.passed else "red"))


def show_check_markdown(answer: Check) -> None:
    """Whole blocks are left out from the end, so that no fence stays open."""
    room = _MOST_BYTES
    for block in _markdown(answer):
        room -= len(block.encode(errors="replace")) + 1
        if room < 0:
            print("\nThe rest does not fit in a comment. `--format json` has it all.")
            return
        print(block)


def _markdown(answer: Check) -> Iterator[str]:
    yield f"### {_verdict(answer)}"
    if graph := "\n".join(_graph(answer)):
        yield f"\n```mermaid\nflowchart LR\n{graph}\n```"
    for title, _, findings in _sections(answer):
        yield f"\n**{title}**\n"
        for finding in findings[:_MOST_FINDINGS]:
            yield f"- {_code(_subject(finding))}: {words(finding.reason)}"
            yield from (f"  - {_code(sentence)}" for sentence in _sentences(finding))
        if len(findings) > _MOST_FINDINGS:
            yield f"- and {len(findings) - _MOST_FINDINGS:,} more"
    if gaps := _gaps_in_lake(answer):
        yield f"\n**{counted(len(gaps), 'gap')} in the lake could hide a break**\n"
        yield from (f"- {_code(gap_text(gap))}" for gap in gaps[:10])
    if answer.reviews:
        yield "\n**Logic to review**\n"
    for review in answer.reviews[:_MOST_REVIEWS]:
        yield f"- {_code(_reviewed(review))}"
        yield from (f"  - {label}: {_code(text, _LONGEST_LOGIC)}" for label, text in _review_lines(review))
    if len(answer.reviews) > _MOST_REVIEWS:
        yield f"- and {len(answer.reviews) - _MOST_REVIEWS:,} more"
    if lines := list(_diff_lines(answer)):
        rest = [f"@@ and {len(lines) - _MOST_DIFF_LINES:,} more lines @@"] * (len(lines) > _MOST_DIFF_LINES)
        # Every line starts with a sign or with @@, so none can close the fence.
        diff = "\n".join([*lines[:_MOST_DIFF_LINES], *rest])
        yield f"\n<details><summary>{summary(answer)}</summary>\n\n```diff\n{diff}\n```\n\n</details>"
    elif not answer.reviews:
        yield f"\n{summary(answer)}"


def _graph(answer: Check) -> Iterator[str]:
    """What breaks, in red, and then the tables that changed logic reaches first."""
    broken = [
        (_subject(finding), user)
        for finding in answer.breaks
        if finding.reason in ("still_used", "still_read")
        for user in finding.related[:3]
    ]
    paths = (finding.related for finding in answer.breaks if finding.reason == "forbidden_tag")
    broken += [link for path in paths for link in pairwise(path)]
    by_depth = zip_longest(*(review.links[:_MOST_LINKS] for review in answer.reviews))
    links = list(dict.fromkeys([*broken, *(link for links in by_depth for link in links if link)]))
    shown = links[:_MOST_LINKS]
    nodes = {name: f"n{n}" for n, name in enumerate(dict.fromkeys(name for link in shown for name in link))}
    red, changed = {name for link in broken for name in link}, {r.table_name for r in answer.reviews}
    for name, node in nodes.items():
        yield f'  {node}["{mermaid_text(name[-80:])}"]'
        if name in red or name in changed:
            yield f"  style {node} stroke:{'#cf222e' if name in red else '#bf8700'},stroke-width:3px"
    yield from (f"  {nodes[source]} --> {nodes[target]}" for source, target in shown)
    if len(links) > len(shown):
        yield '  more["and more"]'


def _reviewed(review: Review) -> str:
    name = name_of(review.table_name, review.column_name, review.field)
    return name if review.column_name else f"The rows of {name}"


def _review_lines(review: Review) -> Iterator[tuple[str, str]]:
    yield from (("was", text) for text in review.before[:_MOST_TEXTS] or ["nothing"])
    yield from (("now", text) for text in review.after[:_MOST_TEXTS] or ["nothing"])
    if (rest := max(len(review.before), len(review.after)) - _MOST_TEXTS) > 0:
        yield "and", f"{rest:,} more"
    if any("…#" in text for text in review.after):
        yield "cut", "The change may lie in what is not shown. Read it in the SQL."
    for label in ("columns", "tables", "exposures", "owners", "readers"):
        if names := getattr(review, label):
            yield label, few(names, 5)


def _diff_lines(answer: Check) -> Iterator[str]:
    for table, entries in entries_by_table(answer).items():
        yield _cut(f"@@ {table} @@")
        for entry in entries:
            for sign, expression in (("-", entry.before), ("+", entry.after)):
                if entry.sign in ("~", sign):
                    yield _cut(f"{sign} {entry.text}{f': {expression}' if expression else ''}")


def _cut(text: str, width: int = _LONGEST_LINE) -> str:
    return safe_line(text)[:width]


def _code(text: str, width: int = _LONGEST_LINE) -> str:
    """In a code span nothing is markup, a link or a mention."""
    text = _cut(text, width)
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _sections(answer: Check) -> list[tuple[str, str, Sequence[Finding]]]:
    every = (
        ("Breaks", "red", answer.breaks),
        ("Waived", "dim", answer.waived),
        ("Warnings", "yellow", answer.warnings),
    )
    return [(title, style, findings) for title, style, findings in every if findings]


def _subject(finding: Finding) -> str:
    if finding.table_name:
        return name_of(finding.table_name, finding.column_name, finding.field)
    if finding.reason == "constants_not_compared":
        return "The lake's key"
    return finding.related[0] if finding.related else "The configuration"


def _sentences(finding: Finding) -> Iterator[str]:
    yield finding.detail
    if finding.reason == "forbidden_tag":
        yield " → ".join(finding.related)
    if finding.dashboards:
        yield f"Dashboards: {few(finding.dashboards, 10)}"
    if finding.waiver:
        yield f"Waived: {finding.waiver}"


def _gaps_in_lake(answer: Check) -> list[Gap]:
    """The proposal's own gaps come first, and are shown as breaks."""
    own = sum(finding.reason == "not_understood" for finding in (*answer.breaks, *answer.waived))
    return list(answer.gaps[own:])


def _verdict(answer: Check) -> str:
    return (
        "The lineage check passed."
        if answer.passed
        else f"The lineage check failed: {counted(len(answer.breaks), 'break')}."
    )
