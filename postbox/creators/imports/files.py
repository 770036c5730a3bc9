"""Turns the bytes of a text file or a workbook into numbered rows of cells."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

MAX_BYTES = 50 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_SHEET_CELLS = 20_000_000
TOO_LARGE = "an import is limited to 50 MiB"

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# What Windows and Excel save in. Among all the code pages there are, "müller" is as likely read as "m³ller".
ENCODINGS = "utf_16 utf_16_le utf_16_be utf_32 utf_8 cp1252 cp1251 cp1253 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5"
# Every usual separator splits, so none has to be guessed. A quote counts only if it closes at the end of a cell,
# so a stray one spoils its own row and not the rest of the file.
SEPARATOR = re.compile(r"[,;\t|]")
CELL = re.compile(r'(?: *+"((?:[^"]++|"")*+)" *+|([^,;\t|\n]*+))([,;\t|\n])')
ROW_OR_CELL = re.compile(
    rb"""<(?:\w+:)?(row|c)(?=[\s/>])(?:[^<>]*?\sr\s*=\s*["']([A-Za-z]{0,3})(\d{1,9})["'])?[^<>]*>"""
)
# zipfile has no one error for a damaged archive, and a duration past Python's range overflows.
DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, ValueError, EOFError, OSError, OverflowError)


class Row(NamedTuple):
    number: int
    text: str
    cells: list[str]


class ImportRefused(ValueError):
    """Nothing can be imported from this input; the message says why."""


def read_sheets(data: bytes) -> Iterable[Iterator[Row]]:
    if len(data) > MAX_BYTES:
        raise ImportRefused(TOO_LARGE)
    return _workbook_sheets(data) if data.startswith((ZIP, OLD_EXCEL)) else [_text_rows(_decode(data))]


def _decode(data: bytes) -> str:
    # Valid UTF-8 is never left to a guess, which lists of ids and emoji would mislead.
    if b"\0" not in data[:64]:
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    import charset_normalizer

    match = charset_normalizer.from_bytes(data, threshold=0.5, cp_isolation=ENCODINGS.split()).best()
    if match is None:
        raise ImportRefused("this is neither text nor a workbook: give a plain list, CSV or Excel file")
    return str(match)


def _text_rows(text: str) -> Iterator[Row]:
    text = text.replace("\r\n", "\n").replace("\r", "\n") + "\n"
    start, number = 0, 1
    while start < len(text):
        end = text.index("\n", start)
        line = text[start:end]
        if '"' in line:
            cells, end = _quoted_cells(text, start)
            line = text[start:end]
        else:
            cells = SEPARATOR.split(line)
        yield Row(number, line, cells)
        start, number = end + 1, number + 1 + line.count("\n")


def _quoted_cells(text: str, start: int) -> tuple[list[str], int]:
    cells = []
    for match in CELL.finditer(text, start):
        quoted, plain, after = match.groups()
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
        if after == "\n":
            break
    return cells, match.end() - 1


def _workbook_sheets(data: bytes) -> Iterator[Iterator[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(ZIP):
            _check_extent(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            yield _sheet_rows(workbook.get_sheet_by_name(name).to_python(skip_empty_area=False))
    except ImportRefused:
        raise
    except (CalamineError, *DAMAGED) as error:
        raise ImportRefused(
            f"this is no readable workbook ({error}); from a ZIP archive, give the file in it"
        ) from None


def _sheet_rows(sheet: Iterable[Sequence[object]]) -> Iterator[Row]:
    for number, values in enumerate(sheet, 1):
        cells = [str(value) for value in values]
        yield Row(number, ", ".join(filter(None, cells)), cells)


def _check_extent(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so a tiny file with one far-off cell could use up all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ImportRefused("a workbook is limited to 256 MiB unpacked")
        for name in archive.namelist():
            if _cells_spanned(archive.read(name)) > MAX_SHEET_CELLS:
                raise ImportRefused(f"a sheet is limited to {MAX_SHEET_CELLS:,} cells, counting empty ones")


def _cells_spanned(sheet: bytes) -> int:
    """A row or cell that does not name its place follows the one before."""
    row = column = height = width = 0
    for tag in ROW_OR_CELL.finditer(sheet):
        name, letters, number = tag.groups()
        if name == b"row":
            row, column = int(number or row + 1), 0
            continue
        column = _column_number(letters) if letters else column + 1
        if not tag[0].endswith(b"/>"):
            height, width = max(height, int(number or row)), max(width, column)
    return height * width


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))
