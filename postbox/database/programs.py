"""Finding this machine's PostgreSQL programs, which most distributions keep off the PATH."""

import re
import shutil
import subprocess
from pathlib import Path

from postbox.database.errors import DatabaseSetupError

OLDEST_VERSION = 15
_PLACES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


def find_programs(version: int | None = None) -> Path:
    """The folder with `postgres` and `initdb` of one major version; by default the PATH's, or else the newest."""
    folders = sorted((found for place in _PLACES for found in Path("/").glob(place)), reverse=True)
    if on_path := shutil.which("postgres"):
        folders.insert(0, Path(on_path).resolve().parent)
    for folder in folders:
        found = _major_version(folder)
        if found == version or (version is None and found >= OLDEST_VERSION):
            return folder
    if version:
        raise DatabaseSetupError(
            f"The private database needs PostgreSQL {version}, which is not installed. Install it."
        )
    raise DatabaseSetupError(
        f"PostgreSQL {OLDEST_VERSION} or later is not installed. "
        "Run `sudo apt-get install postgresql`, or set DATABASE_URL to use another server."
    )


def _major_version(folder: Path) -> int:
    if not (folder / "postgres").exists():  # only the client is installed
        return 0
    banner = subprocess.run(
        [folder / "postgres", "--version"], capture_output=True, text=True, cwd="/"
    ).stdout
    found = re.search(r"\) (\d+)", banner)
    return int(found[1]) if found else 0
