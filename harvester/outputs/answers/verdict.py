"""`check`, for the terminal and for a pull request."""

import re
from collections.abc import Iterator, Sequence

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
from harvester.outputs.tables import Format
from harvester.outputs.terminal import safe_line
from harvester.phrases import counted
from harvester.questions.check import Check, Finding
from harvester.questions.gaps import Gap

_MOST_FINDINGS = 30
# With these, a comment stays under GitHub's 65,536 characters.
_MOST_DIFF_LINES = 120
_LONGEST_LINE = 240


def show_check(answer: Check, form: Format) -> None:
    if form == Format.json:
        return show_json(answer)
    if form == Format.csv:
        rows = ((title.lower(), *astuple(item)) for title, _, items in _sections(answer) for item in items)
        return show_csv(["list", *Finding.__struct_fields__], rows, answer.gaps)
    show_changes(answer)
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
    print("\n".join(_markdown(answer)))


def _markdown(answer: Check) -> Iterator[str]:
    yield f"### {_verdict(answer)}"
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
    yield f"\n{summary(answer)}"
    if lines := list(_diff_lines(answer)):
        # Every line starts with a sign or with @@, so none can close the fence.
        yield from ("\n```diff", *lines[:_MOST_DIFF_LINES])
        if len(lines) > _MOST_DIFF_LINES:
            yield f"@@ and {len(lines) - _MOST_DIFF_LINES:,} more lines @@"
        yield "```"


def _diff_lines(answer: Check) -> Iterator[str]:
    for table, entries in entries_by_table(answer).items():
        yield _cut(f"@@ {table} @@")
        for entry in entries:
            for sign, expression in (("-", entry.before), ("+", entry.after)):
                if entry.sign in ("~", sign):
                    yield _cut(f"{sign} {entry.text}{f': {expression}' if expression else ''}")


def _cut(text: str) -> str:
    return safe_line(text)[:_LONGEST_LINE]


def _code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    text = _cut(text)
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
