"""Fixtures for every test: one throwaway PostgreSQL server per run, and a fresh database per test."""

import asyncio
import os
import shutil
import uuid

import psycopg
import pytest

from postbox.database import connect, create_pool, migrate
from postbox.database.private import PrivateServer
from postbox.storage import SCHEMA_FOLDERS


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
def create_database(postgres):
    """Gives a function that makes a database with the named schemas, as a copy of a migrated template."""
    templates = {(): "template0"}

    async def migrate_all(url, schemas):
        connection = await connect(url)
        try:
            for schema in schemas:
                await migrate(connection, schema, SCHEMA_FOLDERS[schema])
        finally:
            await connection.close()

    def copy(template):
        name = f"test_{uuid.uuid4().hex}"
        administer(postgres, f"create database {name} template {template}")
        return name

    def create(schemas):
        if schemas not in templates:
            template = copy("template0")
            with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
                runner.run(migrate_all(postgres.url(template), schemas))
            templates[schemas] = template
        return copy(templates[schemas])

    return create


def administer(postgres, statement):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(statement)


@pytest.fixture
def schemas():
    """The schemas that `database_url` starts with. Override it to have fewer; () gives an empty database."""
    return tuple(SCHEMA_FOLDERS)


@pytest.fixture
def database_url(postgres, create_database, schemas):
    name = create_database(tuple(schemas))
    yield postgres.url(name)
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
