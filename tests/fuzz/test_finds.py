"""Input that once broke a parser."""

import pytest

from postbox.creators.imports.files import ImportRefused
from postbox.creators.imports.reading import read_file
from tests.fuzz import samples
from tests.fuzz.targets import TARGETS

WORKBOOK = samples.workbook(samples.SHEET.encode())


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_its_own_samples(name):
    check, inputs = TARGETS[name]
    for data in inputs:
        check(data)


def with_first_member(offset, field):
    """The workbook, with a field of its first entry in the archive's directory overwritten."""
    start = WORKBOOK.index(b"PK\x01\x02") + offset
    return WORKBOOK[:start] + field + WORKBOOK[start + len(field) :]


DAMAGED = {
    "bytes missing from the middle": WORKBOOK[:100] + WORKBOOK[900:],
    "a member longer than the file": with_first_member(20, b"\0\0\1\0" * 2),
    "a member that is not the bzip2 that it claims": with_first_member(10, b"\x0c"),
    "an endless duration": samples.workbook(b'<row><c s="2"><v>1e10</v></c></row>'),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_workbook_is_refused(damage):
    with pytest.raises(ImportRefused, match="no readable workbook"):
        read_file(DAMAGED[damage])


@pytest.mark.parametrize("place", [b"r='Z1000000'", b'r="z1000000"', b'r = "Z1000000"'])
def test_a_far_off_cell_is_refused_however_its_place_is_spelt(place):
    with pytest.raises(ImportRefused, match="20,000,000 cells"):
        read_file(samples.workbook(b"<row><c><v>1</v></c><c %b><v>1</v></c></row>" % place))


def test_cells_that_name_no_place_count_toward_a_sheets_size():
    with pytest.raises(ImportRefused, match="20,000,000 cells"):
        read_file(samples.workbook(b'<row r="1000000">%b</row>' % (b"<c><v>1</v></c>" * 21)))


def test_a_far_off_empty_cell_does_not_count():
    found = read_file(samples.workbook(b'<row><c t="s"><v>0</v></c><c r="XFD1048576" s="1"/></row>'))
    assert [item.target.value for item in found.items] == [samples.CHANNEL]
