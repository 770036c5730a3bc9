"""Turns a plain list, CSV or TSV into rows."""

import csv
import re
from collections.abc import Iterator

from postbox.handlers.imports.files.rows import ImportRefused, Row

# What Windows and Excel save in.
# Among all the code pages there are, "müller" is as likely read as "m³ller".
ENCODINGS = (
    "utf_16 utf_16_le utf_16_be utf_32 utf_8 "
    "cp1252 cp1251 cp1253 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5"
)
# Every usual separator splits, so none has to be guessed. A quote counts only if it closes at the
# end of a cell, so a stray one spoils its own row and not the rest of the file.
SEPARATOR = re.compile(r"[,;\t|]")
CELL = re.compile(r'(?: *+"((?:[^"]++|"")*+)" *+|([^,;\t|\n]*+))([,;\t|\n])')


def text_rows(data: bytes) -> Iterator[Row]:
    text = _decode(data).replace("\r\n", "\n").replace("\r", "\n") + "\n"
    start = 0
    number = 1
    while start < len(text):
        end = text.index("\n", start)
        line = text[start:end]
        if '"' in line:
            cells, end = _quoted_cells(text, start)
            line = text[start:end]
        else:
            cells = SEPARATOR.split(line)
        yield Row(number, line, cells)
        start = end + 1
        number = number + 1 + line.count("\n")


def split_like(header: Row, row: Row) -> Row:
    """Split a row again by the header's separator alone, if the others gave it too many cells."""
    if len(row.cells) <= len(header.cells):
        return row
    separator = max(",;\t|", key=header.text.count)
    try:
        cells = next(csv.reader([row.text], delimiter=separator))
    except csv.Error:
        return row
    return row._replace(cells=cells) if len(cells) == len(header.cells) else row


def _decode(data: bytes) -> str:
    # Valid UTF-8 is never left to a guess, which lists of ids and emoji would mislead.
    if b"\0" not in data[:64]:
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    import charset_normalizer

    match = charset_normalizer.from_bytes(
        data, threshold=0.5, cp_isolation=ENCODINGS.split()
    ).best()
    if match is None:
        raise ImportRefused(
            "this is neither text nor a workbook: give a plain list, CSV or Excel file"
        )
    return str(match)


def _quoted_cells(text: str, start: int) -> tuple[list[str], int]:
    cells = []
    for match in CELL.finditer(text, start):
        quoted, plain, after = match.groups()
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
        if after == "\n":
            break
    return cells, match.end() - 1
