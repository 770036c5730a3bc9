"""The real 0.1.0 fills a database and is killed in mid-work. This release upgrades and goes on."""

import lzma
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import dict_row

from postbox.testing.servers import serve
from scripts.store_dump import DUMPS
from tests.deploy.releases import check_out
from tests.handlers.youtube.support import UNPACED, Tube
from tests.project import wait_until
from tests.schemas import SCHEMA_FOLDERS

JOBS = """select id, name, queue, args, state, attempts, error, created_at, started_at, finished_at
    from postbox.jobs order by id"""
FUNCTIONS = """select oid::regprocedure::text as signature from pg_proc
    where pronamespace::regnamespace::text in ('postbox', 'access', 'creators') order by 1"""
USERS_OBJECTS = """
    create table effects (label text);
    create view failures as select id from postbox.jobs where state = 'failed';
    create function queue_answer() returns bigint return postbox.dispatch('Answer');
    create function postbox.mine() returns int return 1;
    grant usage on schema postbox to pg_monitor;
    grant select on postbox.jobs to pg_monitor;
    revoke all on function postbox.dispatch from public;
    grant execute on function postbox.dispatch to pg_monitor;
"""
GRANTS = """select relacl::text, proacl::text from pg_class c, pg_proc p
    where c.oid = 'postbox.jobs'::regclass and p.oid = 'postbox.dispatch'::regproc"""
COLUMNS = """select format('%I.%I', table_schema, table_name) as table,
        array_agg(quote_ident(column_name)) as columns
    from information_schema.columns natural join information_schema.tables
    where table_schema in ('access', 'creators') and table_type = 'BASE TABLE'
        and table_name not in ('migrations', 'owner_snapshots')  -- a cache, which is rebuilt
    group by 1"""
BEFORE = {
    "succeeded": {"succeeds", "first", "member succeeds"},
    "failed": {"fails", "link fails"},
    "cancelled": {"cancelled", "after the failure"},
    "running": {"hangs", "member hangs"},
    "scheduled": {"scheduled", "retries", "member retries"},
    "ready": {"ready", "keyed"},
    "waiting": {"last"},
}


@pytest.fixture
def schemas():
    return ()


@pytest.fixture
def sql(database_url):
    with psycopg.connect(database_url, autocommit=True, row_factory=dict_row) as connection:

        def run(query):
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description is not None else None

        yield run


@pytest.fixture
def old_release(tmp_path_factory, require_program):
    """The environment in which Python finds 0.1.0 first."""
    require_program("git")
    return {"PYTHONPATH": str(check_out("0.1.0", tmp_path_factory.mktemp("release")))}


def labels_by_state(sql):
    states = {}
    for job in sql(JOBS):
        if "label" in job["args"]:
            states.setdefault(job["state"], set()).add(job["args"]["label"])
    return states


def test_jobs_and_flows_that_0_1_0_left_half_done_finish(
    project, database_url, sql, old_release, postgres, create_database
):
    shutil.copy(Path(__file__).with_name("upgrade_jobs.py"), project.folder / "shop.py")
    project.environ |= {"DATABASE_URL": database_url, "POSTBOX_WORKER__LEASE": "2"}
    project.output("migrate", POSTBOX_CREATORS__ENABLED="true", **old_release)
    sql(USERS_OBJECTS)
    environ = project.environ | old_release
    subprocess.run([sys.executable, "shop.py"], cwd=project.folder, env=environ, check=True)
    old_host = project.serve(**old_release)
    wait_until(lambda: labels_by_state(sql) == BEFORE)

    refusal = project.run("migrate")
    assert refusal.returncode == 1
    assert f"process {old_host.process.pid} on " in refusal.stderr
    old_host.process.kill()
    jobs = sql(JOBS)
    grants = sql(GRANTS)
    wait_until(lambda: not sql("select from postbox.processes where expires_at > now()"))
    project.output("migrate", POSTBOX_CREATORS__ENABLED="true")

    assert sql(JOBS) == jobs
    assert sql(GRANTS) == grants
    assert len(sql("select * from failures")) == 2
    assert sql("select result from postbox.job_details where name = 'Answer'") == [
        {"result": {"answer": 42}}
    ]
    sql("drop function postbox.mine")
    with psycopg.connect(postgres.url(create_database(tuple(SCHEMA_FOLDERS)))) as fresh:
        assert sql(FUNCTIONS) == fresh.cursor(row_factory=dict_row).execute(FUNCTIONS).fetchall()
    assert "too new" in project.run("migrate", **old_release).stderr

    (scheduled,) = [job["id"] for job in jobs if job["name"] == "Unique"]
    assert project.output("dispatch", "Unique", '{"label": "scheduled"}') == str(scheduled)
    sql("select queue_answer()")
    (project.folder / "upgraded").touch()
    project.output("queue:resume", "paused")
    project.output("queue:retry", "all")
    project.serve()
    sql("update postbox.live set ready_at = now() where isfinite(ready_at) and process is null")
    wait_until(lambda: not sql("select from postbox.live"))

    finished = set().union(*BEFORE.values(), {"then", "finally"}) - {"cancelled"}
    assert labels_by_state(sql) == {"succeeded": finished, "cancelled": {"cancelled"}}
    assert Counter(row["label"] for row in sql("select * from effects")) == Counter(finished)
    assert sql("select distinct state from postbox.flows") == [{"state": "succeeded"}]


async def test_creators_data_stays_and_an_import_that_0_1_0_began_finishes(
    project, database_url, sql, old_release, postgres, start_service
):
    restore = [postgres.programs() / "pg_restore", "--no-owner", "--dbname", database_url]
    dump = lzma.decompress((DUMPS / "0.1.0.dump.xz").read_bytes())
    subprocess.run(restore, input=dump, check=True)
    project.environ |= {"DATABASE_URL": database_url, "POSTBOX_CREATORS__ENABLED": "true"}
    project.output("migrate", **old_release)
    run_id = project.output("import", "youtube.com/@tea", "nonsense", "--no-wait", **old_release)
    queries = [f"select {', '.join(each['columns'])} from {each['table']}" for each in sql(COLUMNS)]
    before = {query: Counter(map(str, sql(query))) for query in queries}
    assert [query for query, rows in before.items() if not rows] == []

    project.output("migrate")

    lost = [query for query, rows in before.items() if rows - Counter(map(str, sql(query)))]
    assert lost == []
    tube = Tube()
    tube.add_channel("tea")
    async with serve(tube.app) as url:
        tube.service = await start_service(youtube=tube.settings(url), limits=UNPACED)
        await tube.service.box.drain(["imports-youtube"])
    run = await tube.get(f"/api/imports/{run_id}")
    assert (run["state"], run["done"], run["failed"]) == ("finished", 1, 1)


@pytest.mark.parametrize("schema", ["postbox", "access"])
def test_a_running_host_stops_when_the_schema_becomes_too_new(project, database_url, sql, schema):
    host = project.serve(DATABASE_URL=database_url, POSTBOX_WORKER__LEASE="2")
    project.output(
        "dispatch", "Greet", '{"name": "Ada", "until": "never"}', DATABASE_URL=database_url
    )
    wait_until(lambda: sql("select from postbox.jobs where state = 'running'"))

    sql(f"insert into {schema}.migrations (name, digest, breaking) values ('9999_next', '', true)")

    assert host.process.wait(30) == 1
    assert f"Schema {schema} is too new for this release (it has 9999_next)" in host.log.read_text()
    assert sql("select state, attempts from postbox.jobs") == [{"state": "ready", "attempts": 0}]
