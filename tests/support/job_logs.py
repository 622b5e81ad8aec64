"""Many small logs of BigQuery jobs in one lake, since a harvest costs far more than a row."""

import json
import re
from itertools import zip_longest

from tests.support.warehouses import Project, save

_MARK = re.compile(r"x\d+x")
_OWN = re.compile(r'acme-dw|other|(?<=job_id": ")[^"]+(?=")|anon\w+')


class JobLogs:
    """Each log is a list of harvests' rows. Its projects and jobs get a mark, which answers do not show."""

    def __init__(self, folder, logs, catalogs):
        self.project = Project(folder)
        self._marks = {name: f"x{number}x" for number, name in enumerate(logs)}
        marked = (json.loads(self._marked(name, json.dumps(log))) for name, log in logs.items())
        listed = [folder / f"{name}.csv" for name in catalogs]
        for file in listed:
            file.write_text(self._marked(file.stem, catalogs[file.stem]))
        self._edges = []
        for number, parts in enumerate(zip_longest(*marked, fillvalue=())):
            file = save(folder / f"{number}.jsonl", [row for part in parts for row in part])
            self.project.harvest(file, *(() if number else listed))
            self._edges.append(self.project.edges())

    def _marked(self, log, text):
        return _OWN.sub(rf"\g<0>{self._marks[log]}", text)

    def edges(self, log, harvest=-1):
        own = (edge for edge in self._edges[harvest] if self._marks[log] in edge)
        return {_MARK.sub("", edge).replace("acme-dw.", "") for edge in own}

    def sql(self, log, text):
        """The rows that name one of the log's tables or jobs."""
        own = (row for row in map(json.dumps, self.project.sql(text)) if self._marks[log] in row)
        return [tuple(json.loads(_MARK.sub("", row))) for row in own]
