import shutil
import socket
import subprocess
import sys

import anyio.to_thread
import httpx
import psycopg
import pytest

from postbox.testing.mailbox import serve_mailbox
from tests.guides.pages import DOCS, blocks
from tests.project import COMMAND, wait_until


@pytest.fixture
def example(project, database_url):
    """Copies an example into the project's folder."""

    def copy(name):
        ignored = shutil.ignore_patterns(".postbox", "outbox", "watermarked")
        shutil.copytree(
            DOCS.parent / "examples" / name, project.folder, ignore=ignored, dirs_exist_ok=True
        )
        project.environ["DATABASE_URL"] = database_url
        del project.environ["POSTBOX_CREATORS__ENABLED"]

    return copy


def python(project, *arguments, **environ):
    options = {
        "cwd": project.folder,
        "env": project.environ | environ,
        "capture_output": True,
        "text": True,
    }
    result = subprocess.run([sys.executable, *arguments], timeout=90, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("orders", "confirm_order.py a 2"),
        ("signup", "register.py a b"),
        ("ebooks", "buy_book.py 7 1 a"),
    ],
)
def test_an_example_without_a_database_url_says_how_to_set_it(name, line):
    options = {
        "cwd": DOCS.parent / "examples" / name,
        "env": {},
        "capture_output": True,
        "text": True,
    }
    result = subprocess.run([sys.executable, *line.split()], **options)
    assert (result.returncode, result.stderr) == (1, "Set DATABASE_URL=$(postbox database:url)\n")


def test_an_order_is_fulfilled_and_one_past_the_stock_is_reported(example, project, database_url):
    example("orders")
    python(project, "confirm_order.py", "ada@example.com", "2")
    too_many = python(project, "confirm_order.py", "ada@example.com", "99")
    project.output("queue:work", "--stop-when-empty")

    with psycopg.connect(database_url) as connection:
        events = dict(
            connection.execute(
                "select order_id, array_agg(what order by id) from order_events group by 1"
            ).fetchall()
        )
        assert connection.execute("select units from stock").fetchall() == [(8,)]
    assert sorted(events[1]) == ["confirmed", "invoiced", "paid", "ready", "sent to the warehouse"]
    assert f"trouble in batch {too_many}" in events[2] and "ready" not in events[2]


def test_an_approved_order_is_shipped_and_the_examples_own_tests_pass(
    example, project, database_url, postgres
):
    example("refunds")
    project.output("dispatch", "FulfilOrder", '{"order": 1, "items": ["book"], "amount": "9.50"}')
    project.output("queue:work", "--stop-when-empty")
    assert "waits for a message 'approval'" in project.output("queue:why", "1")
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("select postbox.send(1, 'approval', 'true')")
        project.output("queue:work", "--stop-when-empty")
        ledger = connection.execute("select what from ledger order by id").fetchall()
    assert ledger == [("charged 9.50",), ("shipped 1-book",)]
    options = ["-p", "postbox", f"--postbox-server={postgres.url()}"]
    output = python(project, "-m", "pytest", *options, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "3 passed" in output


async def test_a_registration_sends_its_mail_by_the_queue_or_inline(example, project):
    def register_and_work():
        python(project, "register.py", "Ada", "ada@example.com")
        python(project, "register.py", "Bob", "bob@example.com", QUEUE_CONNECTION="sync")
        project.output("queue:work", "--queue=emails,default,heavy", "--stop-when-empty")

    example("signup")
    async with serve_mailbox() as mailbox:
        project.environ["SMTP_PORT"] = str(mailbox.port)
        await anyio.to_thread.run_sync(register_and_work)
    assert mailbox.recipients == ["bob@example.com", "ada@example.com"]
    assert b"Subject: Welcome, Ada" in mailbox.messages[1]


def test_a_bought_book_is_watermarked_sealed_and_linked(example, project):
    example("ebooks")
    assert project.output("database:url") == project.environ["DATABASE_URL"]
    with subprocess.Popen(
        [COMMAND, "horizon", "--quiet"], cwd=project.folder, env=project.environ
    ) as horizon:
        try:
            link = python(project, "buy_book.py", "7", "1", "A-1001")
        finally:
            horizon.terminate()
    assert link.startswith("https://books.example.com/watermarked/7_1.txt?seal=")
    assert "user 7, order A-1001" in (project.folder / "watermarked" / "7_1.txt").read_text()


def test_the_tests_of_the_ebook_example_and_of_the_testing_guide_pass_on_a_private_server(
    example, project
):
    example("ebooks")
    (project.folder / "test_guide.py").write_text("".join(blocks(DOCS / "testing.md", "python")))
    # Loading only the plugins in use saves seconds.
    output = python(
        project,
        "-m",
        "pytest",
        "-q",
        "-p",
        "postbox",
        "-p",
        "anyio",
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert "7 passed" in output


def test_the_payments_app_records_signed_payments_only(example, project):
    example("payments")
    project.environ["POSTBOX_PAYMENTS__WEBHOOK_SECRET"] = "change-me"
    assert "payments:total" in project.output("--help")
    host = project.serve()
    project.environ["POSTBOX_HTTP__PORT"] = str(host.port)

    with pytest.raises(AssertionError, match="403: Forbidden"):
        python(project, "pay.py", "A-1000", "9", POSTBOX_PAYMENTS__WEBHOOK_SECRET="another")
    assert python(project, "pay.py", "A-1001", "1250") == "202"
    wait_until(lambda: project.output("payments:total") == "12.50 EUR")

    plugins = ["-p", "postbox", "-p", "anyio"]
    output = python(project, "-m", "pytest", "-q", *plugins, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "1 passed" in output


def test_the_apps_guide_shows_the_payments_example_as_it_is():
    folder = DOCS.parent / "examples" / "payments"
    for language, suffix in {"python": "py", "sql": "sql", "js": "js", "toml": "toml"}.items():
        files = {file.read_text() for file in folder.rglob(f"*.{suffix}")}
        shown = {block.lstrip("\n") for block in blocks(DOCS / "apps.md", language)}
        assert shown and shown <= files


def test_the_fastapi_service_commits_a_job_with_its_row(example, project, database_url):
    example("service")
    with socket.create_server(("127.0.0.1", 0)) as listening:
        descriptor = listening.fileno()
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "api:app", f"--fd={descriptor}"],
            cwd=project.folder,
            env=project.environ,
            pass_fds=[descriptor],
        )
        address = f"http://127.0.0.1:{listening.getsockname()[1]}/shipments"
    try:
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            parcel = {"city": "Oslo", "kilograms": 2}
            assert client.post("/A-1", json=parcel).status_code == 202
            assert client.post("/A-1", json=parcel).status_code == 409
            project.output("queue:work", "--stop-when-empty")
            assert client.get("/A-1/quote").json() == {"city": "Oslo", "price": "9.00"}
    finally:
        server.kill()
        server.wait()
    with psycopg.connect(database_url) as connection:
        assert connection.execute("select count(*) from postbox.jobs").fetchone() == (1,)
