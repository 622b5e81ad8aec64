"""How a dialect quotes and comments, and how its scripts are laid out: all that is needed before parsing.

The patterns here mean the same to Python's `re` and to RE2, which DuckDB uses.
"""

from dataclasses import dataclass
from typing import Literal

NUMBER = (
    r"\b0[xX][0-9a-fA-F_]+|\b0[bB][01_]+|\b0[oO][0-7_]+"
    r"|(?:\b[0-9]+(?:_[0-9]+)*(?:\.[0-9]+)?|\B\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
)
LOCATION_REST = r'[^ \t\r\n;,()"]*'  # of an unquoted URL or stage path, where `//` and `'` mean nothing


def quoted_rest(quote: str, backslash: bool = False, doubling: bool = True) -> str:
    """The pattern for what follows an opening quote, up to and including the closing one."""
    plain = f"[^{quote}\\\\]*" if backslash else f"[^{quote}]*"
    escapes = [r"\\."] * backslash + [quote * 2] * doubling
    return f"{plain}(?:(?:{'|'.join(escapes)}){plain})*{quote}" if escapes else plain + quote


@dataclass(frozen=True, slots=True)
class Lexicon:
    string_quotes: str = "'"
    name_quotes: str = '"`'
    backslash: bool = False  # it escapes in every string
    line_comments: tuple[str, ...] = ("--",)
    nested_comments: bool = True
    versioned_comments: bool = False  # /*!50001 … */ holds code
    dollar_quotes: Literal["none", "plain", "tagged"] = "none"
    triple_quotes: bool = False
    escape_strings: bool = False  # E'…'
    raw_strings: bool = False  # r'…', in which a backslash may come last
    q_strings: bool = False  # q'[…]'
    stages: bool = False  # `@name/path` is a stage rather than a variable
    dashed_names: bool = False  # my-project-1.dataset.table
    json_arrows: bool = False  # `->` picks a field, and is not a lambda
    dollar_parameters: bool = False  # a bind marker is `$1`, and `?` is an operator; else `?` or `:1`
    colon_variables: bool = False  # a statement in a script reads a variable as `:name`
    money_literals: bool = False  # $5
    do_blocks: bool = False  # the body of DO is laid out in sections
    assigned_aliases: bool = False  # `total = amount` and `'total' = amount` name a select item
    psql: bool = False  # a backslash starts a client's command anywhere, not only first on a line
    # Whether `b` in `SET a = b` must be a variable. declared: only after SET VARIABLE.
    set_reads_variables: Literal["never", "declared", "always"] = "never"
    is_guess: bool = (
        False  # no dialect was given, so `#` and `//` may start comments, and "a" may be a string
    )
    # blocks: BEGIN…END may stand anywhere. sections: and DECLARE heads a list of variables.
    # bodies: as sections, but only inside DO. batches: T-SQL, where semicolons are optional.
    scripting: Literal["blocks", "sections", "bodies", "batches"] = "blocks"
    batch_end: str = ""  # the pattern for a line that ends a procedure's definition

    @property
    def bare_calls(self) -> bool:
        """PL/SQL, where `p(1);` calls a procedure and `a(1)` is an element of a collection."""
        return self.q_strings

    def string_rest(self, quote: str) -> str:
        return quoted_rest(quote, self.backslash, doubling=not self.triple_quotes)

    @property
    def location_start(self) -> str:
        return "://|@" if self.stages else "://"

    @property
    def quoted_name(self) -> str:
        forms = {
            '"': '"' + quoted_rest('"'),
            "`": "`" + quoted_rest("`"),
            "[": r"\[" + quoted_rest(r"\]"),
        }
        return "|".join(forms[quote] for quote in self.name_quotes)


GENERIC_LEXICON = Lexicon(
    dollar_quotes="tagged",
    escape_strings=True,
    json_arrows=True,
    psql=True,
    dollar_parameters=True,
    do_blocks=True,
)
