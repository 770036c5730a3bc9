"""Input that once broke a parser."""

import pytest

from postbox.handlers.imports.files.reading import read_file
from postbox.handlers.imports.files.rows import ImportRefused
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


def test_a_far_off_empty_cell_does_not_count():
    found = read_file(
        samples.workbook(b'<row><c t="s"><v>0</v></c><c r="XFD1048576" s="1"/></row>')
    )
    assert [item.target.value for item in found.items] == [samples.CHANNEL]
