"""Turns an Excel or OpenDocument workbook into rows."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import msgspec

from postbox.handlers.imports.files.rows import ImportRefused, Row

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods, and .xls
PROGRAM = Path(__file__).with_name("workbook_process.py")
PATIENCE = 120
OUT_OF_BOUNDS = (
    3,
    -signal.SIGABRT,
    -signal.SIGKILL,
)  # by its own count, by calamine's allocator, by the kernel


def workbook_sheets(data: bytes) -> Iterator[Iterator[Row]]:
    """Read each sheet's rows before asking for the next sheet."""
    output = _run(data)
    lines = BytesIO(output)
    while lines.tell() < len(output):
        rows = map(msgspec.json.decode, iter(lines.readline, b"null\n"))
        yield (
            Row(number, ", ".join(filter(None, cells)), cells, links)
            for number, cells, links in rows
        )


def _run(data: bytes) -> bytes:
    try:
        done = subprocess.run(
            [sys.executable, "-P", PROGRAM], input=data, capture_output=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        raise ImportRefused(
            f"this workbook could not be read in {PATIENCE} s: save it as CSV"
        ) from None
    if done.returncode in OUT_OF_BOUNDS or b"Cell limit exceeded" in done.stderr:
        raise ImportRefused(
            "a workbook is limited to 256 MiB unpacked, "
            "and a sheet to 20,000,000 cells, counting empty ones"
        )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].split(": ", 1)[-1]
        raise ImportRefused(
            f"this is no readable workbook ({cause:.200}): "
            "it may be damaged, or have a far-off cell; "
            "from a ZIP archive, give the file in it"
        )
    return done.stdout
