import json
import subprocess
import sys
from pathlib import Path

CARD = "4111-2222-3333-4444"


def test_each_failure_is_one_event_without_secrets(database_url):
    command = [sys.executable, "-m", "tests.contrib.sentry_worker", database_url]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, input=CARD, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert CARD[-6:] not in result.stdout

    summaries = []
    for event in json.loads(result.stdout):
        raised = event["exception"]["values"][-1]
        frames = raised.get("stacktrace", {}).get("frames", [])
        summaries.append(
            (
                event["tags"]["job.name"],
                event["contexts"]["job"]["attempt"],
                event["tags"]["job.outcome"],
                raised["type"],
                "handle" in [frame["function"] for frame in frames],
                event["contexts"]["trace"]["trace_id"] == "a" * 32,
                event["tags"].get("bank"),
            )
        )
    assert sorted(summaries) == [
        ("Charge", 1, "retrying", "ValueError", True, True, "north"),
        ("Charge", 2, "failed", "ValueError", True, True, "north"),
        ("Refused", 1, "failed", "Fail", True, True, None),
        ("Refused", 1, "failed", "Misfit", False, False, None),
        ("Slow", 1, "retrying", "TimeoutError", True, True, None),
    ]
    assert "charging ********" in result.stdout


def test_importing_postbox_imports_none_of_these_libraries():
    script = "import postbox, sys; [getattr(postbox, n) for n in dir(postbox)]; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "postbox.queues.box" in imported
    libraries = {"fastapi", "opentelemetry", "psycopg", "pydantic", "sentry_sdk", "sqlalchemy"}
    assert libraries.isdisjoint(imported)
