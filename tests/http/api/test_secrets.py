import json
from urllib.parse import quote, quote_plus

import pytest

from postbox import DefinitionError, Fail, Job, Postbox
from tests.http.api.support import PLAIN, found, get

SECRET = "hünter 2/+"


class Renamed(Job, rename="camel"):
    api_key: str

    secret = ("api_key",)

    async def handle(self, ctx):
        pass


class Careless(Job):
    password: str
    pin: int = 4711

    secret = ("password", "pin")

    async def handle(self, ctx):
        ctx.log.warning("signing in with %s", self.password, extra={"pin": self.pin, "tries": 1})
        try:
            raise KeyError(self.password)
        except KeyError:
            ctx.log.exception("refused")
        return {"sent": [f"as {self.password}", self.pin], self.password: 1}


class Encoding(Job):
    password: str
    key: bytes

    secret = ("password", "key")

    async def handle(self, ctx):
        raise Fail(
            f"{quote(self.password)} {quote_plus(self.password)} "
            f"{json.dumps(self.password)} {self.key}"
        )


class InChild(Job):
    password: str

    process = True
    secret = ("password",)

    def handle(self, ctx):
        ctx.log.warning("using %s", self.password, extra={"given": self.password})


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN | {"jobs": [Renamed, Careless, Encoding, InChild]})


async def test_a_secret_that_is_stored_under_another_name_is_masked_and_never_matches(service):
    job = await service.box.dispatch(Renamed(api_key="hunter2"))
    await service.drain()
    assert (await get(service, f"/api/jobs/{job}"))["args"] == {"apiKey": "********"}
    assert await found(service, q="hunter") == await found(service, arg="apiKey=hunter2") == []


async def test_a_result_is_shown_without_secrets_but_given_whole_to_code(service):
    job = await service.box.dispatch(Careless(password=SECRET))
    await service.drain()
    assert (await get(service, f"/api/jobs/{job}"))["result"] == {
        "sent": ["as ********", "********"],
        "********": 1,
    }
    assert await service.box.result(job, timeout=5) == {"sent": [f"as {SECRET}", 4711], SECRET: 1}


async def test_secret_arguments_stay_out_of_the_process_log(service, caplog):
    await service.box.dispatch(Careless(password=SECRET))
    await service.drain()
    first, second = [record for record in caplog.records if record.name == "postbox.job"]
    assert (first.getMessage(), first.pin, first.tries) == (
        "signing in with ********",
        "********",
        1,
    )
    assert first.funcName == "handle"
    assert "KeyError: '********'" in second.getMessage()
    assert SECRET not in caplog.text


async def test_secret_arguments_stay_out_of_the_log_of_a_child_process(service, caplog):
    await service.box.dispatch_sync(InChild(password=SECRET))
    (line,) = [record for record in caplog.records if record.name == "postbox.job"]
    assert (line.getMessage(), line.given) == ("using ********", "********")


async def test_a_secret_is_masked_in_an_error_as_a_url_or_json_spells_it(service):
    job = await service.box.dispatch(Encoding(password=SECRET, key=b"raw\xffkey"))
    await service.drain()
    assert (await service.box.jobs.get(job)).error == "******** ******** \"********\" b'********'"


def test_a_tag_cannot_be_made_from_a_secret():
    with pytest.raises(DefinitionError, match="secret argument token"):

        class Tagged(Job):
            token: str

            secret = ("token",)
            tags = ("token:{token}",)


async def test_a_job_from_sql_shows_no_argument_until_its_secrets_are_known(service, database_url):
    class Later(Job):
        user: str
        password: str

        secret = ("password",)

        async def handle(self, ctx):
            pass

    job = await service.db.fetchval(
        """select postbox.dispatch('Later', '{"user": "ada", "password": "hunter2"}')"""
    )
    assert (await get(service, f"/api/jobs/{job}"))["args"] == dict.fromkeys(
        ("user", "password"), "********"
    )
    assert await found(service, q="hunter") == await found(service, arg="password=hunter2") == []
    assert await found(service, q="Later") == [job]

    async with Postbox.connect(database_url, jobs=[Later]) as box:
        await box.record()
    assert (await get(service, f"/api/jobs/{job}"))["args"] == {
        "user": "ada",
        "password": "********",
    }


async def test_what_a_bulk_action_searched_for_is_not_audited(service):
    matching = {"name": "Careless", "q": SECRET, "arg": [f"password={SECRET}"], "cause": SECRET}
    await service.client.post("/api/job-actions", json={"action": "cancel", "matching": matching})
    (entry,) = (await get(service, "/api/audit"))["items"]
    assert entry["detail"]["matching"] == {
        "name": "Careless",
        "q": "********",
        "arg": ["password=********"],
        "cause": "********",
    }


async def test_the_library_masks_credentials_as_the_commands_do(database_url, caplog):
    leak = "s3cr3t-pw at https://me:hunter2@example.com/?key=hunter2"

    class Leaky(Job):
        async def handle(self, ctx):
            ctx.log.warning("calling %s", leak, extra={"url": leak})
            raise Fail(leak)

    async with Postbox.connect(f"{database_url}&password=s3cr3t-pw", jobs=[Leaky]) as box:
        job = await box.dispatch(Leaky())
        await box.drain()
        error = (await box.jobs.get(job)).error
        lines = await box.logs.of_job(job)
    masked = "******** at https://me:********@example.com/?key=********"
    assert error == masked
    assert [line.message for line in lines] == [f"calling {masked}"]
    assert caplog.records[0].url == masked
    assert "hunter2" not in caplog.text
