"""Runs PostgreSQL's client programs, such as pg_dump, on a database."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from postbox.database.urls import VARIABLES, DatabaseUrl, parse_url


def run_client(
    program: Path, url: str, arguments: list[str], **options: Any
) -> subprocess.CompletedProcess[Any]:
    """Other users can read a command line, so nothing of the URL goes there."""
    parsed = parse_url(url)
    environment = _environment(parsed)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as services:
        if "sslpassword" in parsed.options:  # the one option that has no variable
            services.write(f"[postbox]\nsslpassword={parsed.options['sslpassword']}\n")
            services.flush()
            environment |= {"PGSERVICEFILE": services.name, "PGSERVICE": "postbox"}
        command = [str(program), "--dbname=postgresql://", *arguments]
        return subprocess.run(command, env=environment, **options)


def _environment(url: DatabaseUrl) -> dict[str, str]:
    server_options = [url.options.get("options", "")]
    for name, value in url.settings.items():
        server_options.append("-c " + re.sub(r"[\s\\]", r"\\\g<0>", f"{name}={value}"))
    options = url.options | {
        "host": ",".join(host.name for host in url.hosts),
        "port": ",".join(str(host.port) for host in url.hosts),
        "options": " ".join(server_options).strip(),
    }
    environment = dict(os.environ)
    for name, variable in VARIABLES.items():
        environment.pop(variable, None)
        if options.get(name):
            environment[variable] = options[name]
    return environment
