from pathlib import Path

import pyarrow.parquet as pq


def everything_in(folder):
    """The name and the bytes of every file, and the values in those that are Parquet, in lower case."""
    found = []
    for path in (path for path in Path(folder).rglob("*") if path.is_file()):
        found += [path.name.encode(), content := path.read_bytes()]
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            for column in pq.read_table(path).columns:
                found += [
                    value if isinstance(value, bytes) else str(value).encode() for value in column.to_pylist()
                ]
    return b"\n".join(found).lower()
