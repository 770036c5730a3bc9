"""A private PostgreSQL server in a folder. Processes share it, and the last to leave stops it.

Three file locks keep order, and the kernel frees each when its holders die, so `kill -9` leaves
nothing to clean up: the folder's is held while starting or stopping, `users.lock` is shared by the
users, and the data folder's is inherited by every process of the server.
"""

import fcntl
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from postbox.database.errors import DatabaseSetupError
from postbox.database.programs import find_programs

START_TIMEOUT = 300  # recovery after a crash can take a while
_SOCKET = ".s.PGSQL.5432"


class PrivateServer:
    """`durable=False` is for tests: it is faster, and a power cut would corrupt the data."""

    def __init__(self, folder: Path, *, durable: bool = True) -> None:
        self.folder = folder.absolute()
        self.data = self.folder / "data"
        self.log = self.folder / "postgres.log"
        self._durable = durable
        self._process: subprocess.Popen[bytes] | None = None

    def exists(self) -> bool:
        return self.data.exists()

    def has_died(self) -> bool:
        with _opened(self.data) as data:
            return _try_lock(data)

    def programs(self) -> Path:
        return find_programs(int((self.data / "PG_VERSION").read_text()))

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postbox@/{database}?host={quote(str(self._socket_folder))}&port=5432"

    @contextmanager
    def running(self) -> Iterator[str]:
        """Create and start the server as needed, and give its URL."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _opened(self.folder / "users.lock", os.O_CREAT) as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            try:
                self.start()
                yield self.url()
            finally:
                with suppress(FileNotFoundError):  # someone may have deleted the folder
                    self._leave(users)

    def start(self) -> None:
        """Return once the server accepts connections. Cheap if it already does."""
        with self._folder_lock():
            if not self.exists():
                self._create()
            launched = False
            deadline = time.monotonic() + START_TIMEOUT
            while not self._is_ready():
                with _opened(self.data) as data:
                    if _try_lock(data):
                        if launched:
                            raise self._failure("did not start")
                        self._launch(data)
                        launched = True
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready after {START_TIMEOUT} s")
                time.sleep(0.01)

    def _leave(self, users: int) -> None:
        """Stops the server if no other process uses it."""
        with self._folder_lock():
            fcntl.flock(users, fcntl.LOCK_UN)
            if _try_lock(users):
                self._stop()
            elif self._process:
                # It runs on for the others, and a dropped Popen would warn of that.
                threading.Thread(target=self._process.wait, daemon=True).start()

    @contextmanager
    def _folder_lock(self) -> Iterator[None]:
        with _opened(self.folder) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    @property
    def _socket_folder(self) -> Path:
        # Not beside the data: a socket's path may have only about 100 bytes.
        identity = self.data.stat()
        return Path(f"/tmp/postbox-{identity.st_uid}-{identity.st_dev:x}-{identity.st_ino:x}")

    def _create(self) -> None:
        programs = find_programs()
        (self.folder / ".gitignore").write_text("*\n")
        # Renamed when complete, so that an interrupted first start does no harm.
        draft = self.folder / "data.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        if os.geteuid() == 0:
            account = _unprivileged_account()
            os.chown(draft, account.pw_uid, account.pw_gid)
        locale = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
        options = [
            "--username=postbox",
            "--auth-local=trust",
            "--auth-host=reject",
            "-EUTF8",
            f"--locale={locale}",
        ]
        with _opened(draft) as data:
            initdb = self._spawn(
                programs / "initdb", draft, data, options + ([] if self._durable else ["--no-sync"])
            )
            if initdb.wait():
                raise self._failure("could not be created")
        draft.rename(self.data)

    def _launch(self, data: int) -> None:
        programs = self.programs()
        sockets = self._socket_folder
        with suppress(FileExistsError):
            sockets.mkdir(mode=0o700)
            os.chown(sockets, self.data.stat().st_uid, -1)
        self._check_socket_folder()
        # We hold the data folder's lock, so these are left from a crash, whichever process has that
        # id by now.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        (sockets / f"{_SOCKET}.lock").unlink(missing_ok=True)
        options = ["--listen_addresses=", "--port=5432", f"--unix_socket_directories={sockets}"]
        # Or users' own tables would land in the schema named like the role.
        options += ["--search_path=public"]
        if not self._durable:
            options += ["--fsync=off", "--full_page_writes=off", "--max_connections=300"]
            options += ["--postbox.disposable=on"]
        if self._process:
            self._process.wait()
        self._process = self._spawn(programs / "postgres", self.data, data, options)

    def _check_socket_folder(self) -> None:
        """The socket asks for no password, so its folder must be ours alone."""
        found = self._socket_folder.lstat()
        if found.st_uid != self.data.stat().st_uid or found.st_mode != stat.S_IFDIR | 0o700:
            raise DatabaseSetupError(
                f"{self._socket_folder} is open to other users, or is theirs. Remove it."
            )

    def _spawn(
        self, program: Path, folder: Path, descriptor: int, options: list[str]
    ) -> subprocess.Popen[bytes]:
        # PostgreSQL refuses to run as root. The account that it runs as instead may be unable to
        # walk down to the folder, as under /root, so it goes in through our descriptor.
        root = os.geteuid() == 0
        owner = folder.stat()
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [program, "-D", f"/proc/self/fd/{descriptor}" if root else folder, *options],
                user=owner.st_uid if root else None,
                group=owner.st_gid if root else None,
                extra_groups=[] if root else None,
                pass_fds=[descriptor],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must reach the workers first, which need the database to wind down.
                start_new_session=True,
            )

    def _is_ready(self) -> bool:
        try:
            self._check_socket_folder()
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(str(self._socket_folder / _SOCKET))
            return (self.data / "postmaster.pid").read_text().split()[-1:] == ["ready"]
        except (FileNotFoundError, ConnectionError):
            return False

    def _stop(self) -> None:
        with _opened(self.data) as data:
            if not _try_lock(data):
                with suppress(ProcessLookupError):
                    os.kill(
                        int((self.data / "postmaster.pid").read_text().split()[0]), signal.SIGINT
                    )
                fcntl.flock(data, fcntl.LOCK_EX)
        if self._process:
            self._process.wait()
        shutil.rmtree(self._socket_folder, ignore_errors=True)

    def _failure(self, what: str) -> DatabaseSetupError:
        lines = self.log.read_text(errors="replace").splitlines()[-20:]
        causes = (
            [line for line in lines if any(word in line for word in ("FATAL", "PANIC", "error"))]
            or lines
            or [""]
        )
        return DatabaseSetupError(
            f"The private database {what}: {causes[-1].strip()} (see {self.log})"
        )


@contextmanager
def _opened(path: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _unprivileged_account() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
