from tests.queues.support import until

REGISTER = """
    insert into postbox.processes (id, host, seen_at, expires_at)
    select $1, 'elsewhere', at, at + make_interval(secs => $3)
    from (select clock_timestamp() - make_interval(secs => $2) as at) clock
    on conflict (id) do update set seen_at = excluded.seen_at, expires_at = excluded.expires_at
"""


async def test_a_step_of_the_databases_clock_reaps_only_who_is_silent(open_box, work):
    """After a step forward, every renewal so far looks that much older."""
    box = await open_box()
    living = 1
    dead = 2
    await box.db.execute(REGISTER, living, 0, 60)
    work(box, ["default"], lease=2)
    await until(lambda: box.db.fetchval("select count(*) = 2 from postbox.processes"))
    await box.db.execute(REGISTER, dead, 0, 0.1)
    is_reaped = "select count(*) = 0 from postbox.processes where id = $1"
    await until(lambda: box.db.fetchval(is_reaped, dead))

    await box.db.execute(REGISTER, living, 3600, 60)
    await box.db.execute(REGISTER, dead, 3600, 0.1)
    await until(lambda: box.db.fetchval(is_reaped, dead))
    assert not await box.db.fetchval(is_reaped, living)
