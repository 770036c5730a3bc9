"""Someone's own app gets each part that the built-in one has."""

import sys
from contextlib import asynccontextmanager
from importlib import import_module
from types import ModuleType

import click
import pytest

from postbox import App, Job, Limit, QueueDefaults, Schedule
from postbox.app import Alias, DashboardPage
from postbox.cli.index import COMMANDS
from postbox.config import ConfigError, build_settings, load_settings
from postbox.config.mail import MailSettings
from postbox.config.masking import masker_for
from postbox.config.section import Secret, Section
from postbox.handlers.app import app as creators
from postbox.http.routing import Call, Routes
from postbox.http.tables import find_routes
from postbox.masking import MASK
from postbox.monitoring.attention import Alert, Gauge, Monitor, Report
from postbox.monitoring.doctor.findings import Finding
from postbox.monitoring.doctor.services import check_services
from postbox.service.inventory import take_inventory

OFF = {"enabled": False}


class ShopSettings(Section):
    greeting: str = "hello"


class Greet(Job):
    queue = "shop"

    async def handle(self, ctx):
        return [ctx.deps.settings.shop.greeting, ctx.deps.state["shop"]]


routes = Routes()


@routes.get("/api/till", scope="till")
async def open_till(call: Call) -> str:
    return call.deps.state["shop"]


@asynccontextmanager
async def lifespan():
    yield "open"


async def check_stock(deps, try_keys):
    yield Finding("stock", "ok", deps.settings.shop.greeting)


async def read_stock(box, settings):
    alerts = [Alert("sold_out", "tea", "Tea is sold out.", "/")]
    return Report(alerts, [Gauge("stock", "Items left.", ["item"], [("tea", 0)])], {"stock": 0})


SHOP = App(
    "shop",
    jobs=[Greet],
    queues={"shop": QueueDefaults(tries=7, timeout=8)},
    limits={"post": Limit(rate=5, per=1)},
    schedules={"morning": Schedule("0 8 * * *", job="Greet")},
    settings={"shop": ShopSettings},
    aliases=[Alias("GREETING", "shop.greeting")],
    routes=[routes],
    scopes=["till"],
    secret_paths=["/vouchers/"],
    checks=[check_stock],
    alerts=[Monitor(["sold_out", "overstocked"], read_stock)],
    lifespan=lifespan,
)


@pytest.fixture
def install(monkeypatch):
    """Gives a function from apps to the names of modules that define them."""

    def install(*apps):
        names = [f"app_{number}" for number in range(len(apps))]
        for name, app in zip(names, apps, strict=True):
            monkeypatch.setitem(sys.modules, name, ModuleType(name))
            sys.modules[name].app = app
        return names

    return install


async def test_its_jobs_routes_checks_and_alerts_run_with_its_settings(install, start_service):
    service = await start_service(apps=install(SHOP), creators=OFF, shop={"greeting": "hi"})
    job_id = await service.box.dispatch(Greet())
    await service.drain()
    assert await service.box.result(job_id) == ["hi", "open"]

    findings = [finding async for finding in check_services(service.deps, try_keys=False)]
    assert findings[-1] == Finding("stock", "ok", "hi")
    overview = await (await service.client.get("/api/overview")).json()
    assert (overview["alerts"][-1]["summary"], overview["stock"]) == ("Tea is sold out.", 0)
    metrics = await (await service.client.get("/metrics")).text()
    assert 'postbox_stock{item="tea"} 0.0' in metrics
    assert 'postbox_alerts{kind="overstocked"} 0.0' in metrics


async def test_its_scope_opens_only_the_routes_that_name_it(install, start_service):
    service = await start_service(apps=install(SHOP), creators=OFF)
    till = await service.client_with("till")
    reader = await service.client_with("read")
    assert await (await till.get("/api/till")).json() == "open"
    assert (await till.get("/api/jobs")).status == 403
    assert (await reader.get("/api/till")).status == 403


async def test_what_follows_each_apps_secret_paths_is_masked(install, start_service):
    service = await start_service(apps=install(SHOP))
    for mask in (service.box.mask, service.box.mask.including(["1234"])):
        for path in ("/vouchers/", "/websub/", "/unsubscribe/"):
            assert mask(f"GET {path}abc failed") == f"GET {path}{MASK} failed"
        assert mask("shop/vouchers/routes.py") == "shop/vouchers/routes.py"


async def test_a_monitor_that_fails_silences_no_other(install, start_service):
    async def fail(box, settings):
        raise KeyError("stock")

    broken = App("broken", alerts=[Monitor([], fail)])
    service = await start_service(apps=install(broken, SHOP), creators=OFF)
    overview = await (await service.client.get("/api/overview")).json()
    kinds = [alert["kind"] for alert in overview["alerts"]]
    assert kinds == ["no_workers", "monitor_failed", "sold_out"]


def test_the_settings_win_over_its_defaults_key_by_key(install, tmp_path):
    (tmp_path / "config.toml").write_text(
        "queues.shop.tries = 2\nlimits.post.rate = 9\nschedules.morning.timezone = 'Asia/Tokyo'"
    )
    environ = {"POSTBOX_APPS": install(SHOP)[0], "GREETING": "hi"}
    settings = load_settings(tmp_path / "config.toml", environ)
    registry = take_inventory(settings).registry()
    assert settings.shop.greeting == "hi"
    assert registry.queue_defaults["shop"] == QueueDefaults(tries=2, timeout=8)
    assert registry.limits["post"] == Limit(rate=9, per=1)
    assert registry.schedules["morning"] == Schedule("0 8 * * *", "Asia/Tokyo", job="Greet")


class ShopMail(MailSettings):
    copies: list[str] = []
    voucher_key: Secret = ""

    def __post_init__(self):
        super().__post_init__()
        if self.copies and not self.host:
            raise ValueError("mail.copies needs mail.host")


class BulkMail(MailSettings):
    per_hour: int = 1000


class OtherPort(MailSettings):
    port: int = 25


def test_several_apps_add_keys_and_checks_to_one_table(install):
    apps = install(App("shop", settings={"mail": ShopMail}))
    assert build_settings({"apps": apps}).mail.copies == []
    mail = {"host": "localhost", "copies": ["a@b"], "per_hour": 3, "voucher_key": "open sesame"}
    settings = build_settings({"apps": apps, "mail": mail})
    assert {key: getattr(settings.mail, key) for key in mail} == mail
    assert masker_for(settings)("open sesame") == MASK
    with pytest.raises(ConfigError, match=r"mail\.copies needs mail\.host"):
        build_settings({"apps": apps, "mail": {"copies": ["a@b"]}})


def test_an_app_may_take_a_key_of_a_built_in_app_that_is_off(install):
    apps = install(App("bulk", settings={"mail": BulkMail}))
    settings = build_settings({"apps": apps, "creators": OFF, "mail": {"per_hour": 3}})
    assert settings.mail.per_hour == 3


def route(path, scope="read"):
    table = Routes()
    table.get(path, scope=scope)(open_till)
    return [table]


def start(modules):
    settings = build_settings({"apps": modules})
    take_inventory(settings).registry()
    find_routes(settings.installed)


@pytest.mark.parametrize(
    ("app", "expected"),
    [
        (App("shop"), "module app_0 and module app_1 have the app name shop"),
        (App("access"), "Postbox and module app_1 have the app name access"),
        (App("Bar 2"), "cannot be named 'Bar 2'"),
        (App("bar", settings={"shop": ShopSettings}), "app shop and app bar have the table"),
        (App("bar", settings={"http": ShopSettings}), "Postbox and app bar have the table"),
        (App("bar", settings={"mail": BulkMail}), "and app bar have the setting mail.per_hour"),
        (App("bar", settings={"mail": OtherPort}), "Postbox and app bar have the setting mail."),
        (App("bar", settings={"bar": dict}), "[bar] of app bar must be a subclass of Section"),
        (App("bar", settings={"bar": "app_0:Gone"}), 'There is no table "app_0:Gone"'),
        (
            App("bar", routes=route("/api/till")),
            "app shop and app bar have the route GET /api/till",
        ),
        (App("bar", routes=route("/api/jobs/{job}")), "Postbox and app bar have the route GET"),
        (App("bar", routes=route("/profiles")), "app bar and app creators have the route GET"),
        (App("bar", routes=route("/bar", "raed")), "which no app has. Did you mean read?"),
        (App("bar", routes=["app_0"]), "app_0 does not define routes"),
        (App("bar", scopes=["collector"]), "app creators and app bar have the token scope"),
        (App("bar", limits=SHOP.limits), "app shop and app bar have the limit post"),
        (App("bar", schedules=SHOP.schedules), "app shop and app bar have the schedule morning"),
        (App("bar", pages=[DashboardPage("/bar", "Bar", "bar")]), "needs the asset bar/bar.js"),
        (None, "app_1, which does not define app = App(...)"),
    ],
)
def test_a_clash_or_a_mistake_is_named_in_one_line(install, app, expected):
    with pytest.raises(ConfigError) as caught:
        start(install(SHOP, app))
    assert expected in str(caught.value) and "\n" not in str(caught.value)


RIVAL = """
from postbox import App, Job
from postbox.http.routing import Routes

class Greet(Job):
    async def handle(self, ctx): ...

routes = Routes()

@routes.get("/healthz", scope=None)
async def check(call) -> None: ...

app = App("rival", {})
"""


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("jobs=[Greet]", "Two jobs are named Greet, in rival and shop."),
        ("routes=[routes]", "Both Postbox and app rival have the route GET /healthz."),
        (
            "commands={'rival': {'migrate': ''}}",
            "Both Postbox and app rival have the command migrate.",
        ),
        ("scopes=['read']", "Both Postbox and app rival have the token scope read."),
        ("jobs='rival'", "jobs is a list: write ['rival']"),
    ],
)
def test_serve_stops_with_that_line_before_it_makes_a_database(project, part, expected):
    (project.folder / "rival.py").write_text(RIVAL.format(part))
    result = project.run("serve", "--port=0", POSTBOX_APPS="rival", DATABASE_URL="")
    assert not (project.folder / ".postbox").exists()
    (line,) = result.stderr.splitlines()[-1:]
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert line.startswith("Error: ") and expected in line


@pytest.mark.parametrize("command", ["migrate", "doctor"])
def test_migrate_and_doctor_name_a_clash_too(project, command):
    (project.folder / "rival.py").write_text(RIVAL.format("routes=[routes]"))
    result = project.run(command, POSTBOX_APPS="rival", DATABASE_URL="")
    assert result.returncode == 1 and not (project.folder / ".postbox").exists()
    assert "app rival have the route GET /healthz" in result.stdout + result.stderr


def test_help_still_works_when_an_app_cannot_be_imported(project):
    result = project.run("--help", POSTBOX_APPS="gone")
    assert "queue:work" in result.stdout and "No module named 'gone'" in result.stderr


def test_the_indexes_list_each_command_of_their_modules():
    for module, summaries in (COMMANDS | creators.commands).items():
        values = vars(import_module(module)).values()
        defined = {value.name: value.hidden for value in values if isinstance(value, click.Command)}
        assert defined == {name: not summary for name, summary in summaries.items()}
