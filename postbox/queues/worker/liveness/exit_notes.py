"""Files that say: this process exited because it was cut off, so its jobs did not crash it.

It could not tell the database that, so the next worker to start on this host does.
"""

from __future__ import annotations

import os
import stat
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

KEPT_FOR = 86_400  # seconds, since a note may be for another database


def leave_note(process: int) -> None:
    with suppress(OSError):
        _folder().mkdir(mode=0o700, exist_ok=True)
        if _is_private(_folder()):
            (_folder() / str(process)).touch()


async def deliver_notes(acquit: Callable[[int], Awaitable[bool]]) -> None:
    """`acquit` returns whether the database knows of that process."""
    notes = []
    with suppress(OSError):
        if _is_private(_folder()):
            notes = [(note, note.stat().st_mtime) for note in _folder().glob("[0-9]*")]
    for note, written_at in notes:
        if await acquit(int(note.name)) or time.time() - written_at > KEPT_FOR:
            note.unlink(missing_ok=True)


def _folder() -> Path:
    return Path(tempfile.gettempdir(), f"postbox-exits-{os.getuid()}")


def _is_private(folder: Path) -> bool:
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()
