"""Sentences for the terminal, and text from a warehouse made harmless for it, a spreadsheet or a wiki."""

import re
import sys

# Control characters, line separators, the marks that reorder text, and halves of surrogate pairs.
_ACTIVE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_ACTIVE_IN_LINE = re.compile(rf"[{_ACTIVE}\t\n]")
_ACTIVE_IN_TEXT = re.compile(f"[{_ACTIVE}]")
_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@]")
# An underscore inside a word starts no emphasis, and names are full of them.
_MARKDOWN_ACTIVE = re.compile(r"[\\`*\[\]|~#!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def say(text: str = "") -> None:
    """A result, on standard output."""
    print(safe_text(text))


def note(text: str) -> None:
    """A warning or an aside, on standard error."""
    print(safe_text(text), file=sys.stderr)


def safe_line(text: str) -> str:
    """On one line, with what a terminal would act on written as an escape."""
    return _ACTIVE_IN_LINE.sub(_escape, text)


def safe_text(text: str) -> str:
    """Like `safe_line`, but line breaks and tabs stay."""
    return _ACTIVE_IN_TEXT.sub(_escape, text.replace("\r\n", "\n"))


def safe_cell(text: str) -> str:
    """For CSV: an apostrophe stops a spreadsheet from running it as a formula."""
    text = safe_text(text)
    return f"'{text}" if _FORMULA.match(text) else text


def safe_markdown(text: str) -> str:
    """With no markup, link or mention in it."""
    return _MARKDOWN_ACTIVE.sub(r"\\\g<0>", text).translate(_MARKDOWN_ENTITIES)


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
