import io

import openpyxl
import pytest
import xlwt
from openpyxl.utils.cell import coordinate_to_tuple

from postbox.handlers.imports.files.reading import read_file
from postbox.handlers.imports.files.rows import ImportRefused
from tests.fuzz import samples
from tests.handlers.imports.test_files import ONE, TWO, summary

ODF = "urn:oasis:names:tc:opendocument:xmlns"


def saved(book):
    book.save(data := io.BytesIO())
    return data.getvalue()


def xlsx(*sheets):
    """A cell is a value, or text and the hyperlink behind it."""
    book = openpyxl.Workbook()
    for cells in sheets:
        sheet = book.create_sheet()
        for place, value in cells.items():
            sheet[place], sheet[place].hyperlink = (
                value if isinstance(value, tuple) else (value, None)
            )
    return saved(book)


def xls(*sheets):
    book = xlwt.Workbook()
    for number, cells in enumerate(sheets):
        sheet = book.add_sheet(str(number))
        for place, value in cells.items():
            sheet.write(*(index - 1 for index in coordinate_to_tuple(place)), value)
    return saved(book)


def ods(*sheets):
    """Like LibreOffice, it writes a stretch of empty rows or cells as one repeated element."""

    def gap(element, unit, count):
        content = "<table:table-cell/>" if element == "row" else ""
        return (
            f'<table:table-{element} table:number-{unit}-repeated="{count}">'
            f"{content}</table:table-{element}>" * bool(count)
        )

    def table(number, cells):
        rows, text, last_row = {}, "", 0
        for (row, column), value in sorted(
            (coordinate_to_tuple(place), value) for place, value in cells.items()
        ):
            rows.setdefault(row, {})[column] = value
        for row, values in rows.items():
            text += gap("row", "rows", row - last_row - 1) + "<table:table-row>"
            for before, (column, value) in zip([0, *values], values.items(), strict=False):
                text += gap("cell", "columns", column - before - 1)
                text += (
                    '<table:table-cell office:value-type="string">'
                    f"<text:p>{value}</text:p></table:table-cell>"
                )
            text, last_row = text + "</table:table-row>", row
        rest = gap("row", "rows", 2**20 - last_row)
        return f'<table:table table:name="{number}">{text}{rest}</table:table>'

    names = " ".join(f'xmlns:{name}="{ODF}:{name}:1.0"' for name in ("office", "table", "text"))
    tables = "".join(table(*each) for each in enumerate(sheets))
    return samples.archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{ODF}:manifest:1.0"/>',
            "content.xml": f"<office:document-content {names}>"
            f"<office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


@pytest.mark.parametrize("workbook", [xlsx, xls, ods])
def test_every_sheet_is_read_and_has_a_header_of_its_own(workbook):
    report = {"B2": "Report", "B4": "Name", "C4": "Link", "B5": 12, "C5": ONE, "B7": "lost"}
    data = workbook(report, {}, {"A1": "Name", "B1": "URL", "A2": "Tea", "B2": TWO})
    assert summary(data) == ([(5, ONE), (2, TWO)], [7])


@pytest.mark.parametrize(
    "make",
    [
        lambda: xlsx({"A1": ONE, "XFD1048576": "far"}),
        lambda: xlsx({"Z1000000": "alone, but far"}),
        lambda: xlsx({"A1": ONE, "CL1000000": "far"}),
        lambda: ods({"Z1000000": "alone, but far"}),
    ],
    ids=["past calamine's own limit", "past ours", "past the memory", "ods"],
)
def test_a_far_off_cell_is_refused(make):
    with pytest.raises(ImportRefused, match="20,000,000 cells"):
        read_file(make())


def test_a_cut_off_xls_is_refused():
    with pytest.raises(ImportRefused, match="no readable workbook"):
        read_file(xls({"A1": ONE})[:1000])


def test_a_hyperlink_behind_text_counts_unless_the_row_shows_a_url():
    cells = {
        "A1": ("Our creators", "https://agency.example"),
        "A2": "Name",
        "A3": ("My channel", "https://www.youtube.com/@tea"),
        "A4": ("youtube.com/@edited", f"https://www.youtube.com/channel/{ONE}"),
        "A5": ("@cat", "https://www.instagram.com/the.cat"),
        "A6": ("My shop", "https://shop.example"),
    }
    assert summary(xlsx(cells), "youtube") == ([(3, "tea"), (4, "edited"), (5, "the.cat")], [6])


def test_each_cells_hyperlink_counts_beside_a_url_in_another():
    cells = {
        "C2": ("Channel", "https://www.youtube.com/@tea"),
        "D2": ("instagram.com/cat", "https://www.instagram.com/stale"),
        "E2": ("Second channel", f"https://www.youtube.com/channel/{ONE}"),
    }
    assert summary(xlsx(cells)) == ([(2, "tea"), (2, "cat"), (2, ONE)], [])
