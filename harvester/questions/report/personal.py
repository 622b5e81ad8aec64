"""Where personal data lies without a tag: the copies that `audit --tag pii` finds still there."""

from collections import defaultdict
from typing import NamedTuple

from harvester.lake.reader import Reader
from harvester.questions.audit import FORMS, audit
from harvester.questions.gaps import Gap
from harvester.questions.names import known_columns, tagged_places
from harvester.questions.places import has_tags, is_personal
from harvester.questions.records import Place
from harvester.questions.report.answer import UntaggedCopy


class PersonalData(NamedTuple):
    tags: tuple[str, ...] = ()
    copies: tuple[UntaggedCopy, ...] = ()  # the gravest first
    gaps: tuple[Gap, ...] = ()


def personal_data(reader: Reader) -> PersonalData:
    found = tagged_places(reader, known_columns(reader)) if has_tags(reader) else {}
    tags = {place: own for place, names in found.items() if (own := sorted(filter(is_personal, names)))}
    if not tags:
        return PersonalData()
    by_name, by_column = defaultdict(list), defaultdict(list)
    for place in tags:
        by_name[place.name].append(place)
        by_column[place.column].append(place)
    answer = audit(reader, sorted(tags, key=lambda place: (place.system, place.name)), personal=True)
    copies = []
    for copy in answer.copies:
        place = Place(copy.system, copy.table_name, copy.column_name, copy.field)
        source = max(by_name[copy.audited], key=lambda tagged: tagged.system == place.system)
        if not copy.held_until and not any(tagged.holds(place) for tagged in by_column[place.column]):
            marks = copy.unload, copy.any_column, copy.transform, copy.copy_of
            copies.append(
                UntaggedCopy(*place, tags[source][0], copy.owner, source.name, *marks, source.system)
            )
    # A file has left the warehouse, and no log shows who reads it.
    copies.sort(key=lambda c: (not c.unload, c.any_column, bool(c.copy_of), FORMS.index(c.transform)))
    hiding = tuple(gap for gap in answer.gaps if gap.affects != "reads")
    return PersonalData(tuple(sorted({tag for own in tags.values() for tag in own})), tuple(copies), hiding)
