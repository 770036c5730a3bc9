"""A PostgreSQL primary and its streaming standby, on a clock that can be stepped."""

import asyncio
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncpg

from postbox.database.programs import find_programs

ROLE = "app"
AWAY = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
SETTINGS = """
listen_addresses = ''
max_connections = 150
fsync = off  # only processes crash here, so what they wrote is kept
max_wal_size = 128MB
wal_keep_size = 512MB
wal_retrieve_retry_interval = 100ms
"""
# The run's own statements must work whatever a fault has set for the server.
OWN_SETTINGS = {
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_session_timeout": "0",
    "default_transaction_read_only": "off",
    "default_transaction_isolation": "read committed",
    "synchronous_commit": "local",
}


def find_faketime():
    return next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)


async def eventually(condition, patience=60):
    """Whether it came true. A database that is away counts as not yet."""
    deadline = asyncio.get_running_loop().time() + patience
    while True:
        with suppress(*AWAY):
            answer = condition()
            if await answer if asyncio.iscoroutine(answer) else answer:
                return True
        if asyncio.get_running_loop().time() > deadline:
            return False
        await asyncio.sleep(0.03)


class Server:
    def __init__(self, folder, spawn):
        self.folder = folder  # holds its socket
        self.data = folder / "data"
        self.url = f"postgresql://{ROLE}@/postgres?host={folder}"
        self._spawn = spawn
        self._process = None
        self._clock = folder / "clock"
        self._clock.touch()
        self._launched_at = 0
        self._offset = 0

    def step_clock(self, seconds):
        """libfaketime tells the file's time plus the server's age, so it lags by up to 1 s."""
        self._offset += seconds
        os.utime(self._clock, (0, self._launched_at + self._offset))

    async def connect(self, user="postgres"):
        return await asyncpg.connect(
            host=str(self.folder),
            port=5432,
            user=user,
            database="postgres",
            server_settings=OWN_SETTINGS,
        )

    async def ask(self, query, *args):
        connection = await self.connect()
        try:
            return await connection.fetchval(query, *args)
        finally:
            connection.terminate()

    async def configure(self, **settings):
        """Reaches the open sessions too. None resets a setting."""
        for name, value in settings.items():
            shown = "default" if value is None else f"'{value}'"
            await self.ask(f"alter system set {name} = {shown}")
        await self.ask("select pg_reload_conf()")

    async def start(self):
        async def answers():
            if self._process is None or self._process.poll() is not None:
                self._launch()
            return await self.ask("select true")

        assert await eventually(answers), f"the server in {self.folder} did not start"

    async def crash(self):
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            await asyncio.to_thread(self._process.wait)
            self._process = None

    def _launch(self):
        self._launched_at = int(time.time())
        self.step_clock(0)
        self._process = self._spawn(
            *("postgres", "-D", self.data, "-k", self.folder),
            LD_PRELOAD=str(find_faketime()),
            # To read an offset from a file, it would call malloc in the server's signal handlers.
            FAKETIME="%",
            FAKETIME_FOLLOW_FILE=str(self._clock),
            FAKETIME_DONT_RESET="1",
            FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="1",
        )


class Cluster:
    """The two servers swap roles at each failover, and the former primary is copied afresh."""

    def __init__(self, folder, log):
        self._log = log
        self._programs = find_programs()
        self._account = pwd.getpwnam("postgres") if os.geteuid() == 0 else None
        self._following = None
        self.primary = Server(self._own(folder / "a"), self._spawn)
        self.standby = Server(self._own(folder / "b"), self._spawn)

    @classmethod
    @asynccontextmanager
    async def running(cls, log):
        # In /tmp, since the servers' account must reach it, and a socket's path must be short.
        with tempfile.TemporaryDirectory(prefix="postbox-chaos-", dir="/tmp") as folder:
            Path(folder).chmod(0o755)
            cluster = cls(Path(folder), log)
            try:
                await cluster._create()
                yield cluster
            finally:
                await cluster._stop()

    @property
    def url(self):
        """Straight to whichever is the primary, as a superuser."""
        hosts = f"{self.primary.folder},{self.standby.folder}"
        return f"postgresql://postgres@/postgres?host={hosts}"

    def step_clock(self, seconds):
        self.primary.step_clock(seconds)
        self.standby.step_clock(seconds)

    async def standby_ready(self):
        await self._following

    async def make_synchronous(self):
        await self.primary.configure(synchronous_standby_names="*")
        query = "select bool_or(sync_state = 'sync') from pg_stat_replication"
        assert await eventually(lambda: self.primary.ask(query)), "the standby is not synchronous"

    async def cut_replication(self):
        """The standby gets all that has committed by now, and soon nothing more."""
        written = await self.primary.ask("select pg_current_wal_flush_lsn()")
        query = "select pg_last_wal_receive_lsn() >= $1"
        assert await eventually(lambda: self.standby.ask(query, written)), "the standby lags"
        await self.standby.configure(primary_conninfo="")
        query = "select not exists (select from pg_stat_wal_receiver)"
        assert await eventually(lambda: self.standby.ask(query)), "the standby still receives"

    async def fail_over(self):
        await self.primary.crash()
        await self.standby.ask("select pg_promote(wait => false)")
        query = "select not pg_is_in_recovery()"
        assert await eventually(lambda: self.standby.ask(query)), "the standby was not promoted"
        self.primary, self.standby = self.standby, self.primary
        self._following = asyncio.create_task(self._follow())

    async def _create(self):
        options = ("--username=postgres", "--auth=trust", "-EUTF8", "--no-locale", "--no-sync")
        assert await self._run("initdb", "-D", self.primary.data, *options)
        with (self.primary.data / "postgresql.conf").open("a") as settings:
            settings.write(SETTINGS)
        await self.primary.start()
        await self.primary.ask(f"create role {ROLE} login")
        await self.primary.ask(f"alter database postgres owner to {ROLE}")
        self._following = asyncio.create_task(self._follow())

    async def _follow(self):
        """Other faults go on meanwhile, and may break a copy."""
        data = self.standby.data
        source = f"host={self.primary.folder} user=postgres"

        async def copied():
            await asyncio.to_thread(shutil.rmtree, data, ignore_errors=True)
            options = ("--checkpoint=fast", "--no-sync", "--no-manifest", "--no-slot")
            return await self._run("pg_basebackup", "-d", source, "-D", data, *options)

        assert await eventually(copied, 120), "the primary could not be copied"
        (data / "postgresql.auto.conf").write_text(f"primary_conninfo = '{source}'\n")
        (data / "standby.signal").touch()
        await self.standby.start()

    async def _stop(self):
        if self._following:
            self._following.cancel()
            await asyncio.gather(self._following, return_exceptions=True)
        await self.standby.crash()
        await self.primary.crash()

    async def _run(self, program, *arguments):
        process = self._spawn(program, *arguments)
        try:
            return await asyncio.to_thread(process.wait) == 0
        finally:
            process.terminate()
            process.wait()

    def _own(self, folder):
        folder.mkdir(mode=0o700)
        if self._account:
            os.chown(folder, self._account.pw_uid, self._account.pw_gid)
        return folder

    def _spawn(self, program, *arguments, **variables):
        account = {}
        if self._account:
            account = {"user": self._account.pw_uid, "group": self._account.pw_gid}
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [self._programs / program, *arguments],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC", **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **account,
            )
