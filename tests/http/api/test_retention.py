from tests.http.api.support import PLAIN, Charge, Greet, call, found, get, post

DAY = 86_400


async def test_audit_entries_expire(start_service):
    service = await start_service(**PLAIN, http={"audit_days": 2})
    for queue in ("old", "recent", "new"):
        await service.box.travel(1.5 * DAY)
        await post(service, f"/api/queues/{queue}/pause")
    entries = (await get(service, "/api/audit"))["items"]
    assert [entry["action"] for entry in entries] == [
        "POST /api/queues/new/pause",
        "POST /api/queues/recent/pause",
    ]


async def test_jobs_with_a_monitored_tag_outlast_a_short_history_for_a_week(service):
    await call(service, "PUT", "/api/marks/monitored-tag", params={"value": "friendly"})
    monitored, _ = await service.box.dispatch_many([Greet(who="Ada"), Charge(order=1)])
    await service.drain()
    await service.db.execute("update postbox.installation set history = '1 hour'")
    for days, left in ((6, [monitored]), (3, [])):
        for _ in range(days):
            await service.box.travel(DAY)
            await service.db.execute("select postbox.prune_history()")
        assert await found(service) == left
