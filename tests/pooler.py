"""A real PgBouncer in transaction mode, and a role that is not a superuser."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psycopg

from tests.project import free_port, is_listening, wait_until

ROLE = "ordinary"
PASSWORD = "a-test-password"


def create_role(postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as connection, connection.transaction():
        # Other test processes share the server.
        connection.execute("select pg_advisory_xact_lock(1)")
        if not connection.execute("select 1 from pg_roles where rolname = %s", [ROLE]).fetchone():
            connection.execute(f"create role {ROLE} login")


def as_role(url):
    return url.replace("postbox@", f"{ROLE}@")


@contextmanager
def pgbouncer(program, postgres):
    """Gives a function from a database's name to its URL through the pooler."""
    port = free_port()
    (sockets,) = parse_qs(urlsplit(postgres.url()).query)["host"]
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        owner = postgres.data.stat().st_uid
        (folder / "users").write_text(f'"{ROLE}" "{PASSWORD}"')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={sockets}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
            "pool_mode = transaction\nmax_client_conn = 500\nserver_login_retry = 0\n"
            # So that a client which relies on its session is found out at once.
            "server_round_robin = 1\n"
        )
        os.chown(folder, owner, -1)
        command = [program, "--quiet", folder / "pgbouncer.ini"]
        with subprocess.Popen(
            command, cwd="/", user=owner if os.geteuid() == 0 else None
        ) as process:
            try:
                wait_until(lambda: is_listening(port))
                yield lambda database: f"postgresql://{ROLE}:{PASSWORD}@127.0.0.1:{port}/{database}"
            finally:
                process.kill()
