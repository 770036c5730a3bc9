"""Finding this machine's PostgreSQL programs, which most distributions keep off the PATH."""

import re
import shutil
import subprocess
from pathlib import Path

from postbox.database.errors import DatabaseSetupError

OLDEST_VERSION = 15
_PLACES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


def find_programs(version: int | None = None) -> Path:
    """The folder with `postgres` and `initdb` of one major version.

    By default it is the PATH's, or else the newest.
    """
    for program in _installed("postgres"):
        folder = program.resolve().parent
        found = _major_version(program)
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


def find_client(name: str, server_version: int) -> Path:
    """The client program whose version is nearest to the server's. Only psql may be older.

    pg_dump refuses a newer server, and what a newer pg_restore sends may not suit an older one.
    """
    versions = {program: _major_version(program) for program in _installed(name)}
    needed = 0 if name == "psql" else server_version
    fitting = [program for program, version in versions.items() if version >= needed]
    if fitting:
        return min(fitting, key=lambda program: abs(versions[program] - server_version))
    fault = f"is version {max(versions.values())}" if versions else "is not installed"
    raise DatabaseSetupError(
        f"{name} {fault}, and the server runs PostgreSQL {server_version}. "
        f"Install postgresql-client-{server_version}: see https://www.postgresql.org/download/."
    )


def _installed(name: str) -> list[Path]:
    """The PATH's program, and then the others, newest first."""
    programs = [found for place in _PLACES for found in Path("/").glob(f"{place}/{name}")]
    programs.sort(reverse=True)
    on_path = shutil.which(name)
    return [Path(on_path), *programs] if on_path else programs


def _major_version(program: Path) -> int:
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, cwd="/").stdout
    found = re.search(r"\) (\d+)", banner)
    return int(found[1]) if found else 0
