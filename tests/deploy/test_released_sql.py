import shutil

import pytest

from tests.deploy.releases import RELEASES, check_out
from tests.schemas import SCHEMA_FOLDERS

RELEASED_FOLDERS = {"postbox": "queues", "access": "access", "creators": "creators"}


@pytest.fixture(scope="module")
def latest_release(tmp_path_factory, require_program):
    require_program("git")
    return check_out(list(RELEASES)[-1], tmp_path_factory.mktemp("release")) / "postbox"


def scripts(folder):
    return {file.name: file.read_bytes() for file in sorted(folder.glob("*.sql"))}


def faults(released, current):
    before = scripts(released / "migrations")
    after = scripts(current / "migrations")
    for name, script in before.items():
        if after.get(name) != script:
            yield f"{name} is released, and must not change"
    if after.keys() <= before.keys() and (
        scripts(released / "functions") != scripts(current / "functions")
    ):
        yield "the functions changed, so add a migration, even an empty one"


@pytest.mark.parametrize("schema", RELEASED_FOLDERS)
def test_released_migrations_stay_and_changed_functions_come_with_a_new_one(latest_release, schema):
    assert list(faults(latest_release / RELEASED_FOLDERS[schema], SCHEMA_FOLDERS[schema])) == []


def test_the_check_notices_a_changed_function_and_an_edited_migration(latest_release, tmp_path):
    released = latest_release / RELEASED_FOLDERS["postbox"]
    current = shutil.copytree(released, tmp_path / "next")

    next((current / "functions").iterdir()).write_text("-- changed")
    assert "add a migration" in next(faults(released, current))
    (current / "migrations" / "9999_functions.sql").touch()
    assert list(faults(released, current)) == []
    (current / "migrations" / "0001_engine.sql").write_text("-- edited")
    assert "must not change" in next(faults(released, current))
