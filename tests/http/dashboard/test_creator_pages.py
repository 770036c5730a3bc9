from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from postbox.access.tokens import create_token
from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.instagram.store import fleet
from postbox.handlers.owners.store import watchers
from postbox.handlers.profiles.store import profiles
from postbox.handlers.youtube.standin import YouTubeStandIn
from postbox.testing.servers import serve
from tests.handlers.youtube.support import UNPACED
from tests.http.api.support import found, get, post
from tests.http.dashboard.support import MARKUP


@pytest.fixture
def youtube():
    return YouTubeStandIn()


@pytest.fixture
async def service(start_service, youtube):
    async with serve(youtube.app) as url:
        yield await start_service(
            youtube=youtube.settings(url), http={"public_url": "{url}"}, limits=UNPACED
        )


@pytest.fixture
async def operator(service, sign_in):
    return await sign_in(service)


async def store_growing_channel(service, description=""):
    """It has 1,000 followers for three weeks, and then gains 100 a day."""
    for days_ago in range(32, 0, -1):
        snapshot = profiles.ProfileSnapshot(
            platform="youtube",
            external_id="UC" + "a" * 22,
            handle="baker",
            title=MARKUP,
            description=description,
            followers=1000 + 100 * max(0, 6 - days_ago),
            observed_at=datetime.now(UTC) - timedelta(days=days_ago),
        )
        profile = await profiles.store_profile(service.db, snapshot)
    await watchers.watch(service.db, [profile])
    await digest_profiles(service.db, [profile])
    return profile


async def test_every_page_says_what_to_do_while_it_is_empty(operator):
    await operator.tour(
        {
            "/profiles": "No profiles yet",
            "/leaderboards": "No such list yet",
            "/trending": "No trending profiles yet",
            "/links": "No links here",
            "/imports": "No imports yet",
            "/owners/1": "No watchers",
            "/collectors": "No collectors",
            "/subscriptions": "No subscriptions",
        }
    )


async def test_the_pipelines_figures_show_with_markup_as_text(service, operator):
    profile = await store_growing_channel(service, description=MARKUP)
    await service.db.execute(
        "update creators.watcher_profiles set added_at = added_at - interval '40 days'"
    )
    await post(service, "/api/schedules/RunPipeline/run")
    await get(service, "/api/owners/1/snapshot")
    await service.drain(["pipeline", "default"])
    await operator.tour(
        {
            "/profiles?q=@BAK": MARKUP,
            "/profiles?q=nobody": "No profile matches",
            f"/profiles/{profile}": "Growth+50%",
            "/leaderboards?metric=gain&period=30": "+500",
            "/leaderboards?metric=growth&workspace_id=1": "+50%",
            "/trending": MARKUP,
            "/owners/1": MARKUP,
        }
    )


async def test_pasted_and_uploaded_imports_show_their_progress(service, youtube, operator):
    youtube.add_video(youtube.add_channel("baker", title="The Baker", subscribers=1200), MARKUP)
    await operator.visit("/imports")
    await operator.press("Import")
    await operator.sees("Either paste some addresses or choose a file.")
    await operator.main.get_by_label("Paste them").fill(
        f"youtube.com/@baker\nyoutube.com/@nobody\n{MARKUP}"
    )
    await operator.press("Import")
    await operator.sees("1 of 3 ended")
    await service.drain()
    await operator.sees("3 of 3 ended", "YouTube has no channel @nobody", MARKUP)
    await operator.follow("youtube.com/@baker")
    await operator.sees("The Baker", "1.2K", MARKUP)
    await operator.tour({"/subscriptions": "The Baker", "/imports": "3 of 3 ended"})
    upload = {"name": "list.csv", "mimeType": "text/csv", "buffer": b"handle\n@one\n@two\n"}
    await operator.main.get_by_label("upload").set_input_files(upload)
    await operator.main.get_by_label("bare @name").select_option("Instagram")
    await operator.press("Import")
    await operator.sees("From list.csv", "Instagram handle", "0 of 2 ended")


async def test_a_profiles_buttons_queue_jobs_and_its_links_are_reviewed(service, operator):
    profile = await store_growing_channel(
        service, "https://youtube.com/@friend and https://example.org/shop"
    )
    await operator.visit(f"/profiles/{profile}")
    for button in ("Refresh", "Sync videos", "Full sync", "Find related"):
        await operator.press(button)
        await operator.is_told(f"{button}: queued.")
    await operator.visit("/links")
    await operator.press("Approve", row="@friend")
    await operator.is_told("being imported")
    await operator.press("Reject", row="example.org")
    await operator.sees("No links here")
    expected = {
        "RefreshSocialProfile": 1,
        "SyncYouTubeVideoStats": 1,
        "FindRelatedYouTubeChannels": 1,
        "ImportContactLinkProfile": 1,
    }
    assert {name: len(await found(service, name=name)) for name in expected} == expected


async def test_an_owner_and_their_workspace_are_added_changed_and_removed(service, operator):
    await operator.visit("/owners")
    await operator.press("New owner")
    await operator.answer(
        {
            "Name": "Studio",
            "Time zone": "Europe/Berlin",
            "Quiet from": "22:00",
            "Quiet until": "07:00",
        }
    )
    await operator.sees("Europe/Berlin · quiet 22:00 to 07:00")
    await operator.press("Edit")
    await operator.dialog.get_by_label("PRO").check()
    await operator.answer()
    await operator.sees("PRO · Europe/Berlin · quiet 22:00")
    await operator.press("New workspace")
    await operator.answer({"Name": "Clients"})
    await operator.is_told("Added Clients")
    await operator.press("New watcher")
    await operator.answer({"Name": "Bakers"})
    await operator.sees("A watcher of 0 profiles")
    await operator.follow("Clients")
    for button, row, left in (
        ("Remove", "Bakers", "No watchers"),
        ("Remove workspace", None, "No workspace yet"),
        ("Remove", None, "Owners have workspaces"),
    ):
        await operator.press(button, row)
        await operator.answer()
        await operator.sees(left)
    assert [owner["name"] for owner in (await get(service, "/api/owners"))["items"]] == ["Default"]


async def test_profiles_are_linked_to_watchers_and_taken_off_them(service, youtube, operator):
    profile = await store_growing_channel(service)
    await operator.visit(f"/profiles/{profile}")
    await operator.press("Unlink")
    await operator.sees("Nobody watches it", "discovered")
    await operator.press("New watcher")
    await operator.answer({"Name": "Bakers"})
    await operator.sees("Bakers", "tracked")
    await operator.tour(
        {
            "/watchers": MARKUP,
            "/watchers/99": "There is no watcher 99.",
            "/watchers?q=BAK": "Bakers",
        }
    )
    await expect(operator.main.locator("tbody tr")).to_have_count(1)
    await operator.follow("Bakers")
    await operator.press("Unlink")
    await operator.sees("None yet")
    await operator.search("Name, handle or id", "@baker")
    await operator.press("Link")
    await operator.sees("A watcher of 1 profile")
    await operator.follow("Import into this watcher")
    await operator.main.get_by_label("Paste").fill(youtube.add_channel("tea").id)
    await operator.press("Import")
    await operator.sees("0 of 1 ended")
    await service.drain()
    await operator.tour({"/watchers/2": "A watcher of 2 profiles"})
    await operator.press("Remove")
    await operator.answer()
    await operator.page.wait_for_url("**/watchers")
    assert (await get(service, "/api/profiles", tracked="true"))["items"] == []


async def test_an_owner_who_unsubscribed_is_resubscribed(service, operator):
    await service.db.execute(
        "insert into creators.mail_recipients (owner_id, unsubscribed_at) values (1, now())"
    )
    await operator.visit("/owners/1")
    await operator.sees("and get no mail")
    await operator.press("Resubscribe")
    await operator.answer()
    await operator.is_told("gets mail again")
    assert (await get(service, "/api/owners/1"))["unsubscribed_at"] is None


async def test_a_resting_collector_is_sent_back_to_work(service, operator):
    token, _ = await create_token(service.db, "collector", MARKUP)
    await fleet.check_in(service.db, token.id)
    await fleet.rest(service.db, token.id, 3600, "login_required")
    await operator.tour({"/collectors": "login_required"})
    await operator.press("End rest")
    await expect(operator.main.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("active")
