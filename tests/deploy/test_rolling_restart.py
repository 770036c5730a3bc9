import asyncio
import hmac
import itertools
import subprocess
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest

from postbox.access.tokens import create_token
from tests.project import free_port, is_listening, wait_until

SITE = Path(__file__).parents[2] / "deploy" / "nginx.conf"
CHANNEL = "UC" + "a" * 22
PUSH = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:yt="http://www.youtube.com/xml/schemas/2015"><entry>
<id>yt:video:{video}</id><yt:videoId>{video}</yt:videoId><yt:channelId>{channel}</yt:channelId><title>New</title>
<published>{now}</published><updated>{now}</updated></entry></feed>"""


@pytest.fixture
def ports():
    return free_port(), free_port()


@pytest.fixture
def public_url(tmp_path, ports, require_program):
    port = free_port()
    site = SITE.read_text().replace("listen 80", f"listen 127.0.0.1:{port}")
    for number, host_port in enumerate(ports, 1):
        site = site.replace(f"10.0.0.{number}:8080", f"127.0.0.1:{host_port}")
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; "
        f"events {{}} http {{ access_log off; {folders}\n{site} }}"
    )
    command = [require_program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "nginx.log"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/postbox"
        finally:
            nginx.kill()


class Traffic:
    """Every kind of client, calling without a pause and never retrying."""

    def __init__(self, session, url, tokens):
        self.session = session
        self.url = url
        self.tokens = tokens
        self.done = Counter()

    async def call(self, method, path, status, scope=None, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.tokens[scope]}"} if scope else dict(headers)
        async with self.session.request(
            method, self.url + path, headers=headers, **options
        ) as response:
            assert response.status == status, f"{path}: {await response.text()}"
            return await response.json() if response.content_type == "application/json" else None

    async def repeat(self, client, stop):
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            await client(number)
            self.done[client.__name__] += 1

    async def push(self, number):
        body = PUSH.format(
            video=f"{number:011}", channel=CHANNEL, now=datetime.now(UTC).isoformat()
        ).encode()
        signature = {"X-Hub-Signature": "sha1=" + hmac.new(b"secret", body, "sha1").hexdigest()}
        await self.call("POST", "/websub/callback", 204, headers=signature, data=body)

    async def dispatch(self, number):
        await self.call(
            "POST", "/api/jobs", 201, "admin", json={"name": "Greet", "args": {"name": str(number)}}
        )

    async def collect(self, number):
        job = {"name": "InstagramScrape", "args": {"username": f"user{number}"}}
        await self.call("POST", "/api/jobs", 201, "admin", json=job)
        (leased,) = (
            await self.call("POST", "/api/collector/jobs/lease", 200, "collector", json={})
        )["jobs"]
        result = {
            "lease": leased["lease"],
            "result": {"id": str(number + 1), "username": leased["payload"]["handle"]},
        }
        await self.call(
            "POST", f"/api/collector/jobs/{leased['id']}/complete", 200, "collector", json=result
        )

    async def browse(self, number):
        await self.call("GET", "/" if number % 2 else "/api/session", 200, allow_redirects=False)


async def test_two_hosts_behind_nginx_lose_no_request_in_a_rolling_restart(
    project, database_url, db, ports, public_url
):
    project.environ |= {
        "DATABASE_URL": database_url,
        "POSTBOX_CREATORS__ENABLED": "true",
        "POSTBOX_COLLECTORS__PACE": "0",
        "POSTBOX_HTTP__PUBLIC_URL": public_url,
        "POSTBOX_HTTP__TRUSTED_PROXIES": "127.0.0.1",
        "POSTBOX_YOUTUBE__SITE_URL": "http://127.0.0.1:1",
        "POSTBOX_YOUTUBE__HUB_URL": "http://127.0.0.1:1",
    }
    await db.execute(
        """with profile as (
               insert into creators.profiles (platform, external_id, watched)
               values ('youtube', $1, true) returning id
           )
           insert into creators.youtube_subscriptions
               (profile_id, token, secret, requested_under, verified_under, expires_at)
           select id, 'callback', 'secret', $2, $2, now() + interval '10 days' from profile""",
        CHANNEL,
        public_url,
    )
    tokens = {scope: (await create_token(db, scope))[1] for scope in ("admin", "collector")}
    hosts = [project.serve(port) for port in ports]

    def restart_in_turn():
        for host in hosts:
            assert host.stop() == 0
            project.serve(host.port)

    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        traffic = Traffic(session, public_url, tokens)
        stop = asyncio.Event()
        await traffic.call(
            "POST", "/login", 303, data={"token": tokens["admin"]}, allow_redirects=False
        )
        async with asyncio.TaskGroup() as tasks:
            for client in (traffic.push, traffic.dispatch, traffic.collect, traffic.browse):
                tasks.create_task(traffic.repeat(client, stop))
            await asyncio.to_thread(restart_in_turn)
            stop.set()

    stored = await db.fetchrow(
        """select (select count(*) from creators.videos) as push,
                  (select count(*) from postbox.jobs where name = 'Greet') as dispatch,
                  (select count(*) from postbox.jobs
                   where name = 'InstagramScrape' and state = 'succeeded') as collect"""
    )
    assert dict(stored) == {name: traffic.done[name] for name in ("push", "dispatch", "collect")}
    assert len(traffic.done) == 4 and min(traffic.done.values()) > 5
