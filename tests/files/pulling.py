"""What a source of files gives, in a form that is easy to compare."""

import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from harvester.records import Catalog, Cursor, Notice, Pull, Scripts, Statements
from harvester_connectors.files.connector import FilesConnector


@dataclass
class Pulled:
    batches: list

    def of(self, kind):
        return [batch for batch in self.batches if isinstance(batch, kind)]

    @property
    def rows(self):
        return [_stated(row) for batch in self.of(Statements) for row in batch.rows.to_pylist()]

    @property
    def texts(self):
        return [row.get("text") for row in self.rows]

    @property
    def columns(self):
        return [_stated(row) for batch in self.of(Catalog) for row in batch.rows.to_pylist()]

    @property
    def scripts(self):
        return {
            os.path.relpath(batch.name): {os.path.relpath(s.writer): s.text for s in batch.scripts}
            for batch in self.of(Scripts)
        }

    @property
    def notices(self):
        return self.of(Notice)

    @property
    def cursor(self):
        return json.loads(json.dumps(self.of(Cursor)[-1].value))


def named(*paths, catalogs=()):
    """As on the command line."""
    return pull(FilesConnector.of_arguments(paths, catalogs))


def configured(*paths, cursor=None, growing=False, **settings):
    return pull(FilesConnector({"paths": list(paths), **settings}), cursor, growing)


def pull(connector, cursor=None, growing=False, **period):
    now = datetime.now(UTC) + timedelta(hours=0 if growing else 1)
    return Pulled(list(connector.pull(Pull(now, cursor or {}, **period))))


def save(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def _stated(row):
    return {key: value for key, value in row.items() if value is not None}
