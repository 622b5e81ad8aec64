"""The ways in which people save one table, or one text. Each is a function that gives the file's bytes."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


def as_csv(rows, header=str, end="\n", **style):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=end, **style)
    writer.writerow(map(header, rows[0]))
    writer.writerows(row.values() for row in rows)
    return text.getvalue()


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


def as_workbook(**sheets):
    """Each sheet is a list of rows of cells."""
    book, sink = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(sink)
    return sink.getvalue()


def as_cells(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def as_unload(rows, null="\\N", separator=","):
    """As Snowflake's COPY INTO writes by default: nothing is quoted."""

    def cell(value):
        return null if value is None else re.sub(f"[\\\\\n{separator}]", r"\\\g<0>", str(value))

    return "".join(separator.join(map(cell, line)) + "\n" for line in as_cells(rows))


def _total(rows, label):
    return {**dict.fromkeys(rows[0]), next(iter(rows[0])): label, list(rows[0])[-2]: "1,203"}


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return sink.getvalue()


def _tarred(data):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w:gz") as archive:
        entry = tarfile.TarInfo("./export")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return sink.getvalue()


def _nulls_as(rows, spelling):
    return [{key: spelling if value is None else value for key, value in row.items()} for row in rows]


def _sparse(rows):
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def _titled(name):
    return name.replace("_", " ").title()


def _camel(name):
    return name[0].lower() + name.title().replace("_", "")[1:]


def _each_row(rows, separator):
    return separator.join(
        [as_csv(rows).partition("\n")[0], *(as_csv([row]).partition("\n")[2][:-1] for row in rows)]
    )


def _padded(rows):
    quoted = [
        ", ".join('"' + str(cell or "").replace('"', '""') + '"' for cell in row.values()) for row in rows
    ]
    return "\n".join([", ".join(rows[0]), *quoted]) + "\n"


def _backslashed(rows):
    def cell(value):
        return "\\N" if value is None else str(value).replace("\\", "\\\\").replace("\n", "\\n")

    return "".join("\t".join(map(cell, line)) + "\n" for line in [rows[0], *(row.values() for row in rows)])


ENCODINGS = {
    "utf-8": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-16 big-endian with no mark": lambda text: text.encode("utf-16-be"),
    "utf-32 with no mark": lambda text: text.encode("utf-32-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text.encode()[:50]) + gzip.compress(text.encode()[50:]),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    "lz4": lambda text: pa.compress(text.encode(), "lz4", asbytes=True),
    "zip": lambda text: zipped({"export": text, "__MACOSX/._export": b"\0\5"}),
    "gzip in tar.gz": lambda text: _tarred(gzip.compress(text.encode())),
    "zstd in zip": lambda text: zipped({"export": pa.compress(text.encode(), "zstd", asbytes=True)}),
    "tar.zst": lambda text: pa.compress(gzip.decompress(_tarred(text.encode())), "zstd", asbytes=True),
    "tar.gz": lambda text: _tarred(text.encode()),
    "gzip of utf-16 with crlf": lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-16")),
}

LAYOUTS = {
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "pipes": lambda rows: as_csv(rows, delimiter="|"),
    "sep line": lambda rows: "sep=^\n" + as_csv(rows, delimiter="^"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "backslashed quotes": lambda rows: as_csv(
        rows, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL
    ),
    "backslashed line breaks": _backslashed,
    "space after commas": _padded,
    "upper-case header": lambda rows: as_csv(rows, str.upper),
    "header with spaces": lambda rows: as_csv(rows, _titled),
    "padded header": lambda rows: as_csv(rows, " {} ".format),
    "camel-case header": lambda rows: as_csv(rows, _camel),
    "columns reversed": lambda rows: as_csv([dict(reversed(row.items())) for row in rows]),
    "index column": lambda rows: as_csv([{"": number, **row} for number, row in enumerate(rows)]),
    "title rows": lambda rows: "Query history\nExported by,someone\n,,,\n\n" + as_csv(rows),
    "title with commas": lambda rows: "Report, March 2026, all users\n" + as_csv(rows, delimiter=";"),
    "blank rows": lambda rows: _each_row(rows, "\n\n") + "\n\n\n",
    "rows of empty cells": lambda rows: _each_row(rows, "\n" + "," * (len(rows[0]) - 1) + "\n") + "\n",
    "rows of spaces": lambda rows: _each_row(rows, "\n   \n") + "\n",
    "trailing separators": lambda rows: as_csv(rows, end=",\n", quoting=csv.QUOTE_ALL),
    "empty last cells left out": lambda rows: as_csv(rows).replace(",\n", "\n"),
    "no last line end": lambda rows: as_csv(rows)[:-1],
    "row count below": lambda rows: as_csv(rows) + f"({len(rows)} rows)\n",
    "two exports joined": lambda rows: as_csv(rows[:1]) + "\ufeff" + as_csv(rows[1:]),
    "two exports joined, in other orders": lambda rows: (
        as_csv(rows[:1]) + as_csv([dict(reversed(row.items())) for row in rows[1:]])
    ),
    "title that names a column": lambda rows: "Query\nDatabase,prod\n" + as_csv(rows),
    "rule under the header": lambda rows: as_csv([dict.fromkeys(rows[0], "-----"), *rows]),
    "NULL": lambda rows: as_csv(_nulls_as(rows, "NULL")),
    "\\N": lambda rows: as_csv(_nulls_as(rows, "\\N")),
    "NaN": lambda rows: as_csv(_nulls_as(rows, "NaN")),
    "csv in a fence": lambda rows: f"```csv\n{as_csv(rows)}```\n",
    "json lines without nulls": lambda rows: as_lines(_sparse(rows)),
    "json lines with blank lines": lambda rows: as_lines(rows).replace("\n", "\n\n"),
    "json lines with no last line end": lambda rows: as_lines(rows)[:-1],
    "json lines under a comment": lambda rows: "# exported\n" + as_lines(rows),
    "json lines in changing case": lambda rows: as_lines(
        [{k.upper(): v for k, v in rows[0].items()}, *rows[1:]]
    ),
    "json array": json.dumps,
    "json array, indented": lambda rows: json.dumps(rows, indent=2),
    "json array, a row a line": lambda rows: "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n",
    "json array in a fence": lambda rows: f"```json\n{json.dumps(rows, indent=2)}\n```\n",
    "json objects, indented": lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
    "json objects, run together": lambda rows: "".join(map(json.dumps, rows)),
    "json in a wrapper": lambda rows: json.dumps({"total": len(rows), "rows": rows}, indent=1),
    "json in a wrapper in a fence": lambda rows: f"```json\n{json.dumps({'rows': rows}, indent=1)}\n```\n",
    "json under its query": lambda rows: json.dumps({"select * from history": rows}),
    "json with a list of columns": lambda rows: json.dumps(
        {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    ),
    "snowflake unload": as_unload,
    "snowflake unload with escaped nulls": lambda rows: as_unload(rows, "\\\\N"),
    "snowflake unload with pipes": lambda rows: as_unload(rows, separator="|"),
    "total row": lambda rows: as_csv([*rows, _total(rows, "Total")]),
    "total row on top": lambda rows: as_csv([_total(rows, "Grand Total"), *rows]),
    "total in every cell": lambda rows: as_csv([*rows, dict.fromkeys(rows[0], "Total")]),
    "short total row": lambda rows: as_csv(rows) + "TOTAL:,3\n",
    "workbook": lambda rows: as_workbook(one=as_cells(rows)),
    "workbook with a title, a margin and a total": lambda rows: as_workbook(
        one=[["Report"], [], *([None, *row] for row in as_cells([*rows, _total(rows, "Total")]))], empty=[]
    ),
    "workbook in zip": lambda rows: zipped({"export": as_workbook(one=as_cells(rows))}),
    "parquet": as_parquet,
    "parquet in tar.gz": lambda rows: _tarred(as_parquet(rows)),
    "zip in tar.gz": lambda rows: _tarred(zipped({"export": as_csv(rows)})),
    "zip in zstd": lambda rows: pa.compress(zipped({"export": as_csv(rows)}), "zstd", asbytes=True),
    "parquet in gzip": lambda rows: gzip.compress(as_parquet(rows)),
}

# The forms that are not read, and what the message says.
REFUSED = {
    "json array in a fence": "has no SQL column",
    "json in a wrapper in a fence": "has no SQL column",
    "json objects, run together": "is not valid JSON at line 1",
    "json with a list of columns": "has no SQL column.*columns are: columns, data",
    "space after commas": "spaces between its separators and its quoted cells",
    "two exports joined, in other orders": "row 3: a header with other columns",
    "zip in tar.gz": "is packed more than once",
}
# These have one line that is counted as an unreadable row. Every other form gives the same as the clean file.
WITH_A_STRAY_LINE = ("csv in a fence", "json lines under a comment")

TABLE_FORMS = {
    **LAYOUTS,
    **{
        f"csv, {name}": lambda rows, encode=encode: encode(as_csv(rows)) for name, encode in ENCODINGS.items()
    },
    **{
        f"json lines, {name}": lambda rows, encode=encode: encode(as_lines(rows))
        for name, encode in ENCODINGS.items()
    },
}
