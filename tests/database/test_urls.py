"""URLs against a real server on loopback, which takes both TLS and plain connections."""

import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from postbox.database import UNREACHABLE, DatabaseSetupError, connect
from postbox.database.private import PrivateServer, _opened
from postbox.database.reaching import reach
from postbox.database.urls import parse_url

IS_ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"


def make_certificate(openssl, path):
    command = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([openssl, *command.split(), *files], check=True, capture_output=True)
    return path


@contextmanager
def loopback_server(folder, settings, files=()):
    """Gives the port of a new server that listens on 127.0.0.1."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = PrivateServer(folder, durable=False)
    with server.running():
        (server.data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 trust\n")
    for file in files:
        shutil.chown(shutil.copy(file, server.data), server.data.stat().st_uid)
    options = [f"--port={port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories="]
    with _opened(server.data) as data:
        process = server._spawn(
            server.programs() / "postgres", server.data, data, options + settings
        )
    try:
        while pq.PGconn.ping(f"host=127.0.0.1 port={port}".encode()) != pq.Ping.OK:
            assert process.poll() is None, server.log.read_text()
            time.sleep(0.01)
        yield port
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


@pytest.fixture(scope="module")
def servers(tmp_path_factory, require_program):
    """A writable server with TLS, and a read-only one without."""
    folder = tmp_path_factory.mktemp("urls")
    openssl = require_program("openssl")
    root = make_certificate(openssl, folder / "server.crt")
    with (
        loopback_server(folder / "tls", ["--ssl=on"], [root, root.with_suffix(".key")]) as tls,
        loopback_server(folder / "plain", ["--default_transaction_read_only=on"]) as plain,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        yield SimpleNamespace(
            tls=tls,
            plain=plain,
            silent=silent.getsockname()[1],
            root=root,
            stranger=make_certificate(openssl, folder / "stranger.crt"),
        )


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def ask(servers):
    async def ask(rest, query=IS_ENCRYPTED, scheme="postgresql"):
        connection = await reach(f"{scheme}://postbox@{rest.format(**vars(servers))}")
        try:
            return await connection.fetchval(query)
        finally:
            await connection.close()

    return ask


@pytest.mark.parametrize(
    "query",
    [
        "connect_timeout=10&keepalives=1&keepalives_idle=30&tcp_user_timeout=9000",
        "gssencmode=disable&channel_binding=prefer&client_encoding=LATIN1&sslsni=1",
        "ssl=true",
        "requiressl=1",
        "sslmode=require&ssl_min_protocol_version=TLSv1.3&",
        "sslmode=verify-ca&sslrootcert={root}&hostaddr=127.0.0.1",
        "sslmode=verify-full&sslrootcert={root}",
        "sslmode=verify-full&sslrootcert=system",
        "sslrootcert=system",
    ],
)
async def test_what_psql_accepts_connects_with_tls(ask, servers, monkeypatch, query):
    monkeypatch.setenv("SSL_CERT_FILE", str(servers.root))
    assert await ask("localhost:{tls}/postgres?" + query) is True


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("localhost:{plain}/postgres?sslmode=require", "rejected SSL"),
        ("localhost:{plain}/postgres?ssl=true", "rejected SSL"),
        ("localhost:{plain}/postgres?requiressl=1", "rejected SSL"),
        ("localhost:{tls}/postgres?sslrootcert=system", "verify failed"),
        ("localhost:{tls}/postgres?sslmode=verify-full&ssl=true&sslrootcert=system", "verify"),
        ("localhost:{tls}/postgres?sslmode=require&sslrootcert={stranger}", "verify failed"),
        ("127.0.0.1:{tls}/postgres?sslmode=verify-full&sslrootcert={root}", "mismatch"),
    ],
)
async def test_a_server_that_is_less_safe_than_asked_is_not_used(ask, rest, cause):
    with pytest.raises(DatabaseSetupError, match=f"Cannot reach.*{cause}"):
        await ask(rest)


@pytest.mark.parametrize(
    ("query", "option"),
    [
        ("channel_binding=require", "channel_binding"),
        ("gssencmode=require", "gssencmode"),
        ("require_auth=scram-sha-256", "require_auth"),
        ("sslmode=verify-full", "sslrootcert"),
        ("sslmode=require&sslrootcert=system", "sslrootcert"),
        ("sslmode=verify-ca&sslrootcert=/missing", "sslrootcert"),
        ("sslmode=verify-full&sslrootcert={root}&hostaddr=127.0.0.1", "hostaddr"),
        ("sslmod=require", "sslmod"),
        ("sslmode=required", "sslmode"),
        ("connect_timeout=soon", "connect_timeout"),
        ("service=missing", "service"),
        ("port=1,2", "port"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(ask, query, option):
    with pytest.raises(DatabaseSetupError, match=f"option {option} "):
        await ask("localhost:{tls}/postgres?" + query)


def test_no_option_of_libpq_is_mistaken_for_a_server_setting():
    for option in pq.Conninfo.get_defaults():
        name = option.keyword.decode()
        try:
            settings = parse_url(f"postgresql://localhost/app?{name}=1").settings
        except DatabaseSetupError as error:
            assert f"option {name} " in str(error)
            assert "unknown" not in str(error)
        else:
            assert settings.keys() <= {"application_name"}


async def test_the_environment_and_a_service_are_held_to_the_same_rules(ask, tmp_path, monkeypatch):
    (tmp_path / ".pg_service.conf").write_text("[safe]\nsslmode=require\n")
    with pytest.raises(DatabaseSetupError, match="rejected SSL"):
        await ask("localhost:{plain}/postgres?service=safe")
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(DatabaseSetupError, match="channel_binding"):
        await ask("localhost:{tls}/postgres")


@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:a?b#c+d@localhost:1/my%20app",
        "postgresql://me@localhost:1/app?password=a+b%26c&user=you&port=2&host=127.0.0.1",
        "postgresql://me:x@[::1]:1,%2Ftmp:2/app?target_session_attrs=any",
    ],
)
def test_a_url_is_split_as_libpq_splits_it(url):
    hosts, options, _ = parse_url(url)
    options["host"] = ",".join(host.name for host in hosts)
    options["port"] = ",".join(str(host.port) for host in hosts)
    assert options == conninfo_to_dict(url)


async def test_options_and_the_applications_name_reach_the_server(ask):
    rest = "localhost:{tls}/postgres?options=-c%20work_mem%3D7MB&application_name=shop"
    assert await ask(rest, "show work_mem") == "7MB"
    assert await ask(rest, "show application_name") == "shop"


@pytest.mark.parametrize(
    ("rest", "server"),
    [
        ("localhost:{plain},localhost:{tls}/postgres?target_session_attrs=read-write", "tls"),
        ("localhost:{plain},localhost:{tls}/postgres", "tls"),
        ("localhost:{tls},localhost:{plain}/postgres?target_session_attrs=read-only", "plain"),
        ("localhost:{tls}/postgres?target_session_attrs=prefer-standby", "tls"),
        ("127.0.0.1:{silent},localhost:{tls}/postgres?connect_timeout=1", "tls"),
        ("/postgres?host=localhost:{plain}&host=localhost:{tls}&ssl=prefer", "tls"),
    ],
)
async def test_the_fitting_host_is_found(ask, servers, rest, server):
    port = await ask(rest, "select inet_server_port()", "postgresql+asyncpg")
    assert port == getattr(servers, server)


async def test_a_database_without_a_primary_is_away(servers):
    with pytest.raises(UNREACHABLE, match="target_session_attrs=read-write"):
        await connect(f"postgresql://postbox@localhost:{servers.plain},localhost:1/postgres")
