"""examples/django_shop, on this Python and the Django that it has."""

import subprocess
import sys
from pathlib import Path

import pytest

SHOP = Path(__file__).parents[3] / "examples/django_shop"
PLACE_ORDER = """
from django.core.management import call_command
from django.test import Client
call_command("migrate")
Client(SERVER_NAME="localhost").post("/orders", {"email": "ada@example.com", "cents": 1250})
call_command("postbox", "queue:work", "--stop-when-empty")
"""


def run(url, *arguments, schema="postbox"):
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=SHOP,
        env={"DATABASE_URL": url, "POSTBOX_DATABASE__SCHEMA": schema},
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("schema", ["postbox", "sales"])
def test_an_order_is_charged_and_its_receipt_is_sent(postgres, database, schema):
    url = postgres.url(database["NAME"])
    output = run(url, "manage.py", "shell", "--command", PLACE_ORDER, schema=schema)
    assert output.count("Order 1 is paid: 1250 cents") == 1


def test_its_own_tests_pass(postgres, database):
    url = postgres.url(database["NAME"])
    assert "2 passed" in run(url, "-m", "pytest", "-p", "no:cacheprovider")
