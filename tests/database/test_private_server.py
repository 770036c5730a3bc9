import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from postbox.database.private import PrivateServer

HOLDER = """
import sys, pathlib
from postbox.database.private import PrivateServer
with PrivateServer(pathlib.Path(sys.argv[1])).running():
    print("up", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """In a folder that only we may enter, with a path far too long for a socket."""
    return PrivateServer(
        tmp_path_factory.mktemp("private") / ("a long name, with spaces " * 6) / ".postbox"
    )


def ask(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchone() if cursor.description else None


def server_pid(server):
    return int((server.data / "postmaster.pid").read_text().split()[0])


def test_it_is_durable_and_closed_to_other_users(server):
    with server.running() as url:
        names = (
            "fsync",
            "synchronous_commit",
            "full_page_writes",
            "listen_addresses",
            "unix_socket_directories",
        )
        *durability, addresses, sockets = ask(
            url, "select " + ", ".join(f"current_setting('{n}')" for n in names)
        )
        assert (durability, addresses) == (["on"] * 3, "")
        assert {stat.S_IMODE(Path(path).stat().st_mode) for path in (sockets, server.folder)} == {
            0o700
        }


def test_the_last_user_to_leave_stops_it(server):
    with server.running() as url:
        with PrivateServer(server.folder).running() as second_url:
            assert second_url == url
        assert ask(url, "select 1") == (1,)
    assert not (server.data / "postmaster.pid").exists()


def test_data_survives_kill_9_of_its_user_and_of_the_server(server):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, server.folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline() == b"up\n"
        ask(server.url(), "create table kept as select 42 as answer")
        holder.kill()
    orphan = server_pid(server)
    with server.running() as url:
        assert server_pid(server) == orphan
        os.kill(orphan, signal.SIGKILL)
        with pytest.raises(psycopg.OperationalError):
            ask(url, "select 1")
        server.start()
        assert ask(url, "select answer from kept") == (42,)


def test_a_users_own_tables_stay_out_of_the_engines_schema(server):
    with server.running() as url:
        ask(url, "create schema postbox; create table postbox.logs (); create table logs ()")
        assert ask(url, "select to_regclass('public.logs') is not null") == (True,)


def test_the_user_who_started_it_may_leave_first_without_a_warning(server, recwarn):
    first = PrivateServer(server.folder).running()
    first.__enter__()
    with server.running() as url:
        first.__exit__(None, None, None)
        del first
        assert ask(url, "select 1") == (1,)
    assert not recwarn.list
