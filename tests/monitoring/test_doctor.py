import json
from datetime import timedelta

import psycopg
import pytest

from postbox.config import build_settings
from postbox.handlers.previews.checks import FONTS
from postbox.monitoring.doctor import database, services
from postbox.monitoring.doctor.jobs import check_job_modules
from tests.project import free_port, wait_until


async def faults(findings):
    found = [finding async for finding in findings if finding.status in ("warning", "error")]
    assert all(finding.remedy for finding in found)
    return {
        (finding.check, finding.status): f"{finding.detail} {finding.remedy}" for finding in found
    }


def test_it_passes_a_sound_installation_and_names_jobs_that_nobody_serves(project, database_url):
    project.environ["DATABASE_URL"] = database_url
    project.serve()
    with psycopg.connect(database_url, autocommit=True, prepare_threshold=None) as connection:
        wait_until(
            lambda: connection.execute("select from postbox.processes where names <> '{}'").rowcount
        )
        assert "every waiting job has a worker" in project.output("doctor")
        connection.execute("select postbox.dispatch('Forgotten', '{}')")
    project.output("dispatch", "Greet", '{"name": "Ada"}', "--queue", "elsewhere")
    result = project.run("doctor", "--json")
    errors = [
        f"{found['detail']} {found['remedy']}"
        for found in json.loads(result.stdout)
        if found["status"] == "error"
    ]
    assert (result.returncode, len(errors)) == (1, 2)
    assert "Forgotten" in str(errors) and "[queues.elsewhere]" in str(errors)


async def test_it_names_a_long_transaction_and_an_unsafe_server(database_url, db, monkeypatch):
    monkeypatch.setattr(database, "LONG_TRANSACTION", timedelta(0))
    async with db.acquire() as connection, connection.transaction():
        process = await connection.fetchval("select pg_backend_pid(), pg_current_xact_id()")
        found = await faults(
            database.check_database(build_settings({"database": {"url": database_url}}))
        )
    assert f"pg_terminate_backend({process})" in found["transactions", "warning"]
    assert "is off" in found["durability", "warning"]  # the test server does not sync


@pytest.mark.parametrize("schemas", [()])
async def test_it_names_a_database_that_is_unmigrated_or_away(database_url):
    for url, fault in ((database_url, "schema"), ("postgresql://127.0.0.1:1/app", "database")):
        assert (fault, "error") in await faults(
            database.check_database(build_settings({"database": {"url": url}}))
        )


async def test_it_tries_the_public_url_keys_smtp_and_fonts(start_service, monkeypatch):
    monkeypatch.setitem(FONTS, "fonts-unheard-of", ("Unheard Of", "A"))
    mail = {"host": "127.0.0.1", "port": free_port(), "security": "none"}
    service = await start_service(
        http={"public_url": "{url}/under"}, mail=mail, youtube={"api_key": "a-youtube-key"}
    )
    found = await faults(services.check_services(service.deps, try_keys=True))
    assert found.keys() == {
        ("public URL", "warning"),
        ("YouTube key", "error"),
        ("Gemini key", "warning"),
        ("SMTP", "error"),
        ("fonts", "warning"),
    }
    assert found["fonts", "warning"].endswith("install fonts-unheard-of`.")
    service.settings.http.public_url += "/wrong"
    assert ("public URL", "error") in await faults(
        services.check_services(service.deps, try_keys=False)
    )


def test_it_names_a_misspelt_limit():
    *_, finding = check_job_modules(build_settings({"limits": {"ai-detecton": {"rate": 1}}}))
    assert (finding.status, finding.remedy) == ("warning", "Did you mean ai-detection?")
