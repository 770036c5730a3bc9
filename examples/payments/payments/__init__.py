"""Records the payments that a provider announces by webhook."""

from pathlib import Path

from postbox import App
from postbox.app import DashboardPage

FOLDER = Path(__file__).parent

app = App(
    "payments",
    settings={"payments": "payments.settings:PaymentSettings"},
    migrations=FOLDER,
    jobs=["payments.jobs"],
    routes=["payments.routes"],
    commands={"payments.commands": {"payments:total": "Print the sum of all payments."}},
    pages=[DashboardPage("/payments", "Payments", "payments")],
    assets=[FOLDER / "pages"],
)
