"""Fixtures for every test: one throwaway PostgreSQL server per run, and a fresh database per
test.
"""

import asyncio
import os
import shutil
import uuid
from functools import partial

import anyio
import psycopg
import pytest

from postbox.database import connect, create_pool, migrate
from postbox.database.private import PrivateServer
from tests import pooler
from tests.project import Project
from tests.schemas import SCHEMA_FOLDERS


def pytest_addoption(parser):
    parser.addoption(
        "--pooled",
        action="store_true",
        help="connect through PgBouncer, as a role that is not a superuser",
    )


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    server = PrivateServer(shared / "postgres", durable=False)
    with server.running():
        yield server


@pytest.fixture(scope="session")
def pooled_url(postgres, require_program):
    pooler.create_role(postgres)
    with pooler.pgbouncer(require_program("pgbouncer"), postgres) as url_of:
        yield url_of


@pytest.fixture(scope="session")
def url_of(request, postgres):
    """Gives a function from a database's name to its URL."""
    return request.getfixturevalue("pooled_url") if request.config.option.pooled else postgres.url


@pytest.fixture(scope="session")
def create_database(request, postgres, url_of):
    """Gives a function that makes a database with the named schemas, as a copy of a migrated
    template.
    """
    templates = {(): "template0"}
    owner = pooler.ROLE if request.config.option.pooled else "postbox"

    async def migrate_all(url, schemas):
        connection = await connect(url)
        try:
            for schema in schemas:
                await migrate(connection, schema, SCHEMA_FOLDERS[schema])
        finally:
            await connection.close()

    def copy(template):
        name = f"test_{uuid.uuid4().hex}"
        administer(postgres, f"create database {name} template {template} owner {owner}")
        return name

    def create(schemas):
        if schemas not in templates:
            template = copy("template0")
            with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
                runner.run(
                    migrate_all(postgres.url(template).replace("postbox@", f"{owner}@"), schemas)
                )
            templates[schemas] = template
        return copy(templates[schemas])

    return create


def administer(postgres, statement):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(statement)


@pytest.fixture
def schemas():
    """The schemas that `database_url` starts with.

    Override it to have fewer; () gives an empty database.
    """
    return tuple(SCHEMA_FOLDERS)


@pytest.fixture
def database_url(postgres, create_database, url_of, schemas):
    name = create_database(tuple(schemas))
    yield url_of(name)
    administer(postgres, f"drop database {name} with (force)")


@pytest.fixture
async def db(database_url):
    pool = await create_pool(database_url, size=10)
    yield pool
    pool.terminate()


@pytest.fixture(scope="session")
def require_program():
    """Gives a function that finds a program. Without it the test is skipped, except in CI."""

    def find(name):
        path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
async def start_service(database_url):
    """Gives `await start_service(jobs=[classes or modules], work=False, **tables of
    config.toml)`.
    """
    from tests.served import run_service

    stop = anyio.Event()
    async with anyio.create_task_group() as tasks:
        yield lambda **options: tasks.start(partial(run_service, database_url, stop, **options))
        stop.set()


@pytest.fixture
def project(tmp_path):
    """A folder with a job module, for the real command.

    It has no database until it is given one.
    """
    project = Project(tmp_path)
    yield project
    project.close()
