import email
import email.policy
import logging
import re
import ssl
import subprocess
from datetime import timedelta

import aiohttp
import pytest
from aiosmtpd.smtp import AuthResult

from postbox.config import ConfigError, build_settings
from postbox.handlers.mail.notify import notify_import_finished, notify_new_video
from postbox.handlers.unconfigured import say_once
from postbox.testing.mailbox import GMAIL_QUOTA, serve_mailbox

LONG_PUBLIC_URL = "https://creators.example.org/a/rather/long/prefix/for/postbox"


@pytest.fixture
async def mailbox():
    def check_login(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"right", handled=False)

    async with serve_mailbox(authenticator=check_login, auth_require_tls=False) as mailbox:
        yield mailbox


@pytest.fixture
async def start_mail(start_service, mailbox, db):
    await db.execute("""
        update creators.owners set email = 'owner@example.org';
        insert into creators.profiles (platform, external_id, title)
        values ('youtube', 'UC1', 'Mira backt');
        insert into creators.watchers (workspace_id, name) values (1, 'Mira');
        insert into creators.watcher_profiles values (1, 1);
    """)

    async def start(public_url="{url}", **mail):
        mail = {
            "host": "127.0.0.1",
            "port": mailbox.port,
            "security": "none",
            "sender": "news@example.org",
            **mail,
        }
        return await start_service(mail=mail, http={"public_url": public_url})

    return start


async def announce(service, *video_ids, title="Rye bread"):
    for id in video_ids or ["abc"]:
        await notify_new_video(
            service.box, service.db, service.settings, profile_id=1, external_id=id, title=title
        )
    await service.drain()


async def later(service, **duration):
    await service.travel(timedelta(**duration).total_seconds())
    await service.drain()


async def mail_job(service):
    return await service.db.fetchrow(
        "select * from postbox.jobs where name = 'SendNotificationEmail'"
    )


def parse(wire):
    return email.message_from_bytes(wire, policy=email.policy.default)


def body(wire, kind="plain"):
    return parse(wire).get_body([kind]).get_content()


async def test_a_new_video_and_a_finished_import_are_each_mailed_once_in_text_and_html(
    start_mail, mailbox
):
    service = await start_mail()
    await announce(service, "abc", "abc")
    await notify_import_finished(
        service.box, service.db, service.settings, import_id=4, owner_id=1, total=9, failed=2
    )
    await service.drain()

    video, finished = mailbox.messages
    assert mailbox.recipients == ["owner@example.org"] * 2
    assert b"\r\nSubject: New video from Mira backt\r\n" in video
    assert all(
        "https://www.youtube.com/watch?v=abc" in body(video, kind) for kind in ("plain", "html")
    )
    assert "7 of 9 imported, 2 failed" in body(finished)


async def test_a_long_unsubscribe_url_arrives_unencoded(start_mail, mailbox):
    await announce(await start_mail(public_url=LONG_PUBLIC_URL))
    (wire,) = mailbox.messages
    assert re.search(
        rf"\r\nList-Unsubscribe: <{LONG_PUBLIC_URL}/unsubscribe/[0-9a-f-]{{36}}>\r\n", wire.decode()
    )
    assert b"\r\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n" in wire


async def test_a_name_adds_no_header_and_no_markup(start_mail, mailbox):
    service = await start_mail()
    names = [
        "a\r\nX-Test: 1",
        "=?utf-8?q?a=0D=0AX-Test:_1?=",
        "a\u2028X-Test: 1\n",
        "<img src=x>",
        "東京 🍰 " * 300,
    ]
    for number, name in enumerate(names):
        await service.db.execute("update creators.profiles set title = $1", name)
        await announce(service, str(number), title=name)

    assert len(mailbox.messages) == len(names)
    for wire in mailbox.messages:
        assert parse(wire).keys() == parse(mailbox.messages[3]).keys()
        assert "<img" not in body(wire, "html")
        assert wire.isascii()
        assert max(map(len, wire.splitlines())) <= 998
    assert parse(mailbox.messages[-1])["Subject"].startswith("New video from 東京 🍰 東京")


@pytest.mark.parametrize(
    "name",
    ["Кулинарный канал Марии " * 4 + "и друзей", "東京🍰" * 30, "é a " * 20 + "x", "w" * 100],
)
async def test_a_long_subject_is_folded_into_encoded_words_of_legal_length(
    start_mail, mailbox, name
):
    service = await start_mail()
    await service.db.execute("update creators.profiles set title = $1", name)
    await announce(service)
    (wire,) = mailbox.messages
    assert parse(wire)["Subject"] == f"New video from {name}"
    assert all(len(line) <= 76 for line in wire.splitlines() if b"=?" in line)


async def test_an_address_outside_ascii_gets_its_mail(start_mail, mailbox):
    service = await start_mail()
    await service.db.execute("update creators.owners set email = 'jörg@bücher.example'")
    await announce(service)
    assert mailbox.recipients == ["jörg@bücher.example"]
    assert "\r\nTo: jörg@bücher.example\r\n".encode() in mailbox.messages[0]


async def test_a_post_unsubscribes_and_a_get_only_asks(start_mail, mailbox):
    service = await start_mail()
    await announce(service, "1")
    url = parse(mailbox.messages[0])["List-Unsubscribe"].strip("<>")
    async with aiohttp.ClientSession() as stranger:
        assert "<form" in await (await stranger.get(url)).text()
        assert (await stranger.post(url[:-12] + "0" * 12)).status == 404
        await announce(service, "2")
        for _ in range(2):
            response = await stranger.post(
                url, data={"List-Unsubscribe": "One-Click"}, allow_redirects=False
            )
            assert response.status == 200
    await announce(service, "3")
    assert len(mailbox.messages) == 2

    assert (await service.client.post("/api/owners/1/resubscribe")).status == 204
    await announce(service, "4")
    assert len(mailbox.messages) == 3


async def test_quiet_hours_in_the_owners_zone_delay_a_mail(start_mail, mailbox):
    service = await start_mail()
    await service.db.execute("""
        update creators.owners set timezone = 'Asia/Tokyo',
            quiet_from = (postbox.now() at time zone 'Asia/Tokyo' - interval '1 hour')::time,
            quiet_until = (postbox.now() at time zone 'Asia/Tokyo' + interval '2 hours')::time
    """)
    await announce(service)
    await later(service, minutes=119)
    assert mailbox.messages == []
    assert "quiet hours" in (await mail_job(service))["wait_reason"]
    await later(service, minutes=3)
    assert len(mailbox.messages) == 1


async def test_past_ten_an_hour_the_rest_arrive_as_one_digest(start_mail, mailbox):
    service = await start_mail()
    await announce(service, *(f"v{number}" for number in range(14)))
    await later(service, minutes=30)
    await announce(service, "v14")
    assert len(mailbox.messages) == 10

    await later(service, minutes=31)
    assert parse(mailbox.messages[10])["Subject"] == "5 updates from Postbox"
    told = re.findall(r"watch\?v=v(\d+)", "".join(map(body, mailbox.messages)))
    assert sorted(map(int, told)) == list(range(15))


async def test_a_digest_that_quiet_hours_delay_counts_toward_the_hour_in_which_it_goes(
    start_mail, mailbox
):
    service = await start_mail(per_hour=2)
    await announce(service, "1", "2", "3")
    await service.db.execute("""
        update creators.owners
        set quiet_from = postbox.now() - interval '1 minute',
            quiet_until = postbox.now() + interval '8 hours'
    """)
    await later(service, hours=2)
    await announce(service, "4", "5")
    await later(service, hours=6, minutes=2)
    assert len(mailbox.messages) == 2 + 2
    await later(service, minutes=61)
    assert sorted(re.findall(r"watch\?v=(\d)", "".join(map(body, mailbox.messages)))) == list(
        "12345"
    )


async def test_a_4xx_is_retried_and_every_attempt_sends_the_same_bytes(start_mail, mailbox):
    service = await start_mail()
    mailbox.refusals = ["451 Try later"]
    await announce(service)
    assert (await mail_job(service))["state"] == "scheduled"
    await later(service, minutes=2)

    await service.db.execute(
        "update creators.mails set sent_at = null"
    )  # as if the server's reply had been lost
    await service.db.execute(
        """select postbox.dispatch('SendNotificationEmail', '{"notification_id": 1}')"""
    )
    await later(service, minutes=2)
    first, second = mailbox.messages
    assert first == second


@pytest.mark.parametrize(
    "reply",
    [
        "550 No such user",
        "552 5.2.2 The recipient has exceeded the daily quota",
        "550 5.1.1 <sending-limit@example.org>: unknown user",
    ],
)
async def test_a_5xx_about_one_recipient_is_not_retried(start_mail, mailbox, reply):
    service = await start_mail()
    mailbox.refusals = [reply]
    await announce(service)
    job = await mail_job(service)
    assert (job["state"], job["attempts"]) == ("failed", 1)
    assert reply in job["error"]


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (GMAIL_QUOTA, 900),
        ("454 Throttling failure: Daily message quota exceeded.", 900),
        ("554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", 900),
        ("550 5.4.6 Sender Hourly Quota Exceeded", 900),
        ("454 Throttling failure: Maximum sending rate exceeded.", 10),
    ],
)
async def test_a_providers_quota_holds_all_mail_and_spends_no_try(start_mail, mailbox, reply, wait):
    service = await start_mail()
    mailbox.quota = 0
    mailbox.over_quota = reply
    await announce(service, "1")
    for _ in range(6):
        await later(service, seconds=wait + 1)
    job = await mail_job(service)
    assert job["attempts"] == 0
    assert "sending limit" in job["wait_reason"]

    mailbox.quota = None
    await announce(service, "2")
    assert mailbox.messages == []
    await later(service, seconds=wait + 1)
    assert len(mailbox.messages) == 2


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("22:00", "22:00:00"),
        ("7:30", "07:30:00"),
        ("22:00:15", "22:00:15"),
        ("24:00", None),
        ("22:00Z", None),
        ("10 pm", None),
    ],
)
async def test_quiet_hours_are_taken_with_or_without_seconds(start_mail, given, stored):
    service = await start_mail()
    fields = {"name": "Ada", "quiet_from": given, "quiet_until": "08:00"}
    response = await service.client.post("/api/owners", json=fields)
    assert response.status == (201 if stored else 422)
    assert (await response.json()).get("quiet_from") == stored
    assert stored or "such as 22:00" in await response.text()


@pytest.mark.parametrize(("password", "sent"), [("right", 1), ("wrong", 0)])
async def test_a_refused_login_holds_mail_without_failing_it(start_mail, mailbox, password, sent):
    service = await start_mail(username="postbox", password=password)
    await announce(service)
    job = await mail_job(service)
    assert (len(mailbox.messages), job["attempts"]) == (sent, sent)
    assert sent or "refuses the login" in job["wait_reason"]


@pytest.mark.parametrize(("security", "error"), [("starttls", "STARTTLS"), ("tls", "SSL")])
async def test_tls_never_falls_back_to_plain_text(start_mail, mailbox, security, error):
    service = await start_mail(security=security, username="postbox", password="right")
    await announce(service)
    assert mailbox.messages == []
    assert error in (await mail_job(service))["error"]


@pytest.mark.parametrize("security", ["starttls", "tls"])
async def test_tls_delivers_only_to_a_trusted_certificate(
    start_mail, require_program, tmp_path, monkeypatch, security
):
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [require_program("openssl"), *request.split()],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    options = (
        {"implicit_tls": context}
        if security == "tls"
        else {"tls_context": context, "require_starttls": True}
    )
    async with serve_mailbox(**options) as secure:
        service = await start_mail(security=security, port=secure.port)
        await announce(service)
        assert "certificate" in (await mail_job(service))["error"]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        await later(service, minutes=1)
    assert len(secure.messages) == 1


def test_a_password_without_tls_is_refused_unless_the_server_is_on_loopback():
    with pytest.raises(ConfigError, match="plain text"):
        build_settings({"mail": {"host": "mail.example.org", "security": "none", "password": "x"}})


async def test_without_a_server_nothing_is_queued_and_that_is_said_once(start_mail, caplog):
    service = await start_mail(host="")
    say_once.cache_clear()
    with caplog.at_level(logging.INFO):
        await announce(service, "1", "2")
    assert await mail_job(service) is None
    assert caplog.text.count("Mail is not set up") == 1
