"""Where a table or a stage keeps its files."""

from harvester.lineage.model import Locate
from harvester.lineage.names import location
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.statements.effects import EffectBuilder
from harvester.lineage.statements.loads import option_strings
from harvester.masking.literals import is_masked
from harvester.names import is_location

_OPTIONS = ("LOCATION", "PATH", "EXTERNAL_LOCATION", "STORAGE_URI", "URL")


def locate(name: str, options: Tokens, builder: EffectBuilder) -> None:
    """A relative path is left out, since it starts from a folder that the statement does not show."""
    words = options.statement.upper
    if "DATA_SOURCE" in options.text().upper():  # T-SQL's paths start from it, even with a slash
        return
    paths = [path for key in _OPTIONS if key in words for path in option_strings(options, key)]
    if len(paths) == 1 and is_location(paths[0]) and paths[0][0] not in "@." and not is_masked(paths[0]):
        builder.effects.append(Locate(name, location(paths[0])))


def stage(verb: str, tokens: Tokens, builder: EffectBuilder) -> bool:
    """Whether it is a CREATE, ALTER or DROP of a stage that may have a URL, which is then read."""
    rest = tokens.copy()
    _ = rest.take("OR", "REPLACE") or rest.take("OR", "ALTER")
    temporary = rest.take_any("TEMP", "TEMPORARY")
    if not rest.take("STAGE") or (temporary and not rest.find("URL")):
        return False
    keeps = rest.take("IF", "NOT", "EXISTS") or verb == "ALTER"
    rest.take("IF", "EXISTS")
    if rest.sees("IDENTIFIER", "("):
        return True
    name, before = builder.names.stage(rest.name()), len(builder.effects)
    locate(name, rest, builder)
    if len(builder.effects) == before and (not keeps or rest.sees("RENAME") or rest.find("URL")):
        builder.effects.append(Locate(name, None))
    return True
