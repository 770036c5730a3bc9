import anyio
import pytest

from postbox.handlers.ai.jobs.descriptions import (
    AssessDescriptionQuality,
    TranslateProfileDescription,
)
from postbox.handlers.ai.jobs.detection import DetectProfileLanguage, QueueLanguageDetection
from postbox.monitoring.doctor.services import check_services
from tests.handlers.ai.conftest import FAST

BIO = "Ich backe jeden Tag Brot mit Sauerteig"


async def run(service, ids, job=DetectProfileLanguage):
    job_ids = await service.box.dispatch_many([job(profile_id=id) for id in ids])
    await service.drain()
    return await service.db.fetch(
        "select * from postbox.jobs where id = any($1) order by id", job_ids
    )


async def detected(db):
    return [
        row["id"]
        for row in await db.fetch(
            "select id from creators.profiles where language = 'de' order by id"
        )
    ]


async def insights(service, id):
    async with service.client.get(f"/api/profiles/{id}/insights") as response:
        return await response.json()


def profiles_in(prompt):
    """The names of the stored profiles in a prompt, which also holds made-up ones."""
    return [subject["name"] for subject in prompt if subject["name"].startswith("Creator")]


def sizes_of(prompts):
    return [len(profiles_in(prompt)) for prompt in prompts]


async def test_detection_stores_its_findings_with_the_model_and_its_version(service, add_profiles):
    (id,) = await add_profiles(BIO)
    await run(service, [id])

    found = await insights(service, id)
    assert (found["language"], found["country"], found["category"]) == ("de", "DE", "food")
    assert found["tags"] == ["backe", "jeden", "sauerteig"]
    assert [(a["model"], a["model_version"]) for a in found["answers"]] == [
        ("gemini-3.5-flash-lite", "stand-in-1")
    ]


@pytest.mark.parametrize(("per_request", "sizes"), [(10, [2, 10]), (1, [1] * 12)])
async def test_profiles_share_requests_unless_they_are_to_go_singly(
    start_ai, gemini, add_profiles, per_request, sizes
):
    service = await start_ai(profiles_per_request=per_request)
    ids = await add_profiles(*[BIO] * 12)
    await run(service, ids)
    assert sorted(sizes_of(gemini.prompts)) == sizes
    assert await detected(service.db) == ids


async def test_empty_and_unchanged_text_is_not_sent(service, gemini, add_profiles):
    ids = await add_profiles(BIO, BIO, " \n", None)
    await run(service, ids)
    await service.db.execute(
        "update creators.profiles set description = 'Guitar lessons' where id = $1", ids[1]
    )
    await run(service, ids)
    assert list(map(profiles_in, gemini.prompts)) == [["Creator 1", "Creator 2"], ["Creator 2"]]


async def test_a_blocked_bio_fails_alone_and_every_split_is_charged(start_ai, gemini, add_profiles):
    service = await start_ai(limits={"ai-detection": FAST | {"daily": 100}})
    ids = await add_profiles(*[BIO] * 9, "[blocked]")
    jobs = await run(service, ids)

    assert await detected(service.db) == ids[:9]
    assert [job["state"] for job in jobs] == ["succeeded"] * 9 + ["failed"]
    assert "PROHIBITED_CONTENT" in jobs[9]["error"]
    used = await service.db.fetchval(
        "select used from postbox.limit_use where name = 'ai-detection'"
    )
    assert used == len(gemini.arrivals) == 10

    await service.box.dispatch(QueueLanguageDetection())
    await service.drain()
    assert len(gemini.arrivals) == 10


async def test_an_answer_cut_off_by_thinking_is_split_and_never_stored_in_part(
    start_ai, gemini, add_profiles
):
    service = await start_ai(max_output_tokens=490)
    ids = await add_profiles(*[BIO] * 4)
    # Long answers, so that it does not matter which made-up profiles join them.
    await service.db.execute("update creators.profiles set title = rpad(title, 200, 'x')")
    await run(service, ids)
    assert sizes_of(gemini.prompts) == [4, 2, 2]
    assert await detected(service.db) == ids


async def test_answers_outside_the_schema_or_the_lists_or_given_twice_are_not_stored(
    service, gemini, add_profiles
):
    faults = [
        {"language": "german"},
        {"country": "ZZ"},
        {"category": "cooking"},
        {"confidence": 7},
        {"summary": None},
    ]
    *faulty, twice, good, unasked = await add_profiles(*[BIO] * 8)
    fault_of = {f"Creator {number}": fault for number, fault in enumerate(faults, 1)}

    def spoil(answers):
        names = [subject["name"] for subject in gemini.prompts[-1]]
        named = list(zip(names, answers, strict=True))
        return [
            *(answer | fault_of.get(name, {}) for name, answer in named),
            *(answer | {"language": "?"} for name, answer in named if name == "Creator 6"),
            answers[0] | {"id": unasked},
        ]

    gemini.edit_answers = spoil
    jobs = await run(service, [*faulty, twice, good])

    assert await detected(service.db) == [good]
    assert [job["state"] for job in jobs] == ["scheduled"] * 6 + ["succeeded"]


async def test_a_nul_in_an_answer_does_not_sink_it(service, gemini, add_profiles):
    gemini.edit_answers = lambda answers: [
        answer | {"keywords": ["a\0b", "\0"], "summary": "x\0"} for answer in answers
    ]
    (id,) = await add_profiles(BIO)
    await run(service, [id])
    assert (await insights(service, id))["tags"] == ["ab"]


@pytest.mark.parametrize(
    ("trouble", "reason", "wait"),
    [
        ({"api_key": "another"}, "refuses the API key", 900),
        ({"has_credit": False}, "credit is spent", 900),
        ({"over_spending_cap": True}, "monthly spending cap", 900),
        (
            {"errors_by_word": {"": {"code": 429, "message": "Prepayment credits are depleted"}}},
            "credits are depleted",
            900,
        ),
        ({"models": set()}, "does not serve the model gemini-3.5-flash-lite", 900),
        ({"per_minute": 0}, "quota for this minute", 27.5),
        (
            {"errors_by_word": {"": {"code": 429, "details": [{"retryDelay": "soon"}]}}},
            "answered 429",
            60,
        ),
        (
            {
                "errors_by_word": {
                    "": {"code": 400, "status": "FAILED_PRECONDITION", "message": "Not here"}
                }
            },
            "here",
            900,
        ),
    ],
)
async def test_trouble_with_the_account_holds_the_limit_and_spends_no_try(
    service, gemini, add_profiles, trouble, reason, wait
):
    ids = await add_profiles(BIO, BIO)
    healthy = {knob: getattr(gemini, knob) for knob in trouble}
    vars(gemini).update(trouble)
    jobs = await run(service, ids[:1])
    await service.travel(wait - 5)
    jobs += await run(service, ids[1:])

    assert len(gemini.arrivals) == 1
    assert all(job["attempts"] == 0 and reason in job["wait_reason"] for job in jobs)
    vars(gemini).update(healthy)
    await service.travel(6)
    await service.drain()
    assert await detected(service.db) == ids


async def test_a_request_that_is_rejected_whatever_it_holds_is_not_blamed_on_the_bios(
    service, gemini, add_profiles
):
    gemini.schema_keywords.remove("enum")
    ids = await add_profiles(*[BIO] * 10)
    jobs = await run(service, ids)
    assert len(gemini.arrivals) == 2
    assert all(job["attempts"] == 0 and "invalid argument" in job["wait_reason"] for job in jobs)

    gemini.schema_keywords.add("enum")
    await service.travel(901)
    await service.drain()
    assert await detected(service.db) == ids


async def test_an_outage_that_outlasts_the_tries_fails_no_profile(service, gemini, add_profiles):
    gemini.overloads = 1000
    ids = await add_profiles(BIO, BIO)
    await run(service, ids)
    for _ in range(4):
        await service.travel(1000)
        await service.drain()
    gemini.overloads = 0
    await service.travel(1000)
    await service.drain()
    assert await detected(service.db) == ids


async def test_the_doctor_sends_the_schemas_that_the_jobs_send(service, gemini):
    async def verdict():
        findings = [one async for one in check_services(service.deps, try_keys=True)]
        return next(one.status for one in findings if one.check == "Gemini key")

    assert await verdict() == "ok"
    gemini.schema_keywords.remove("enum")
    assert await verdict() == "error"


async def test_a_daily_429_holds_the_limit_until_midnight_pacific(service, gemini, add_profiles):
    gemini.per_day = gemini.per_minute = 0
    (job,) = await run(service, await add_profiles(BIO))
    until = await service.db.fetchval(
        "select (held_until at time zone 'America/Los_Angeles')::time(0)::text"
        " from postbox.limits where name = 'ai-detection'"
    )
    assert (until, job["attempts"]) == ("00:00:00", 0)


async def test_an_overload_is_retried_after_a_minute(service, gemini, add_profiles):
    gemini.overloads = 1
    ids = await add_profiles(BIO, BIO)
    assert [job["attempts"] for job in await run(service, ids)] == [1, 1]
    await service.travel(75)
    await service.drain()
    assert await detected(service.db) == ids


@pytest.mark.parametrize("code", [400, 500])
async def test_a_bio_that_makes_gemini_answer_an_error_fails_alone(
    service, gemini, add_profiles, code
):
    gemini.errors_by_word = {"[fatal]": {"code": code, "message": f"Not with {gemini.api_key}"}}
    ids = await add_profiles("[fatal]", BIO, BIO)
    await run(service, ids)
    for _ in range(2):
        await service.travel(400)
        await service.drain()

    assert await detected(service.db) == ids[1:]
    (error,) = [
        row["error"]
        for row in await service.db.fetch("select * from postbox.jobs where state = 'failed'")
    ]
    assert f"answered {code}: Not with [key]" in error


async def test_the_requests_of_a_chunk_do_not_share_one_timeout(start_ai, gemini, add_profiles):
    contexts, deadlines = [], []

    class Watched(DetectProfileLanguage):
        middleware = (lambda jobs, ctx, proceed: contexts.append(ctx) or proceed(),)

    service = await start_ai(profiles_per_request=1, jobs=[Watched])
    gemini.edit_answers = lambda answers: deadlines.append(contexts[0].deadline) or answers
    await run(service, await add_profiles(*[BIO] * 3), Watched)
    assert len(deadlines) == 3
    assert (
        deadlines[1] > gemini.arrivals[0] + Watched.timeout
        and deadlines[2] > gemini.arrivals[1] + Watched.timeout
    )


async def test_a_failure_keeps_the_earlier_answers_model_and_a_command_asks_again(
    service, add_profiles
):
    (id,) = await add_profiles(BIO)
    await run(service, [id])
    await service.db.execute("update creators.profiles set description = '[blocked]'")
    await run(service, [id])

    (answer,) = (await insights(service, id))["answers"]
    assert (answer["model"], answer["model_version"]) == ("gemini-3.5-flash-lite", "stand-in-1")
    assert "blocked" in answer["error"]
    assert await DetectProfileLanguage.due(service.db, service.deps, 10) == [
        DetectProfileLanguage(profile_id=id)
    ]


async def test_the_key_is_in_no_error_when_gemini_is_unreachable(
    start_ai, gemini, add_profiles, free_tcp_port, caplog
):
    service = await start_ai(api_url=f"http://127.0.0.1:{free_tcp_port}/v1beta")
    (job,) = await run(service, await add_profiles(BIO))
    assert "unreachable" in job["error"]
    assert gemini.api_key not in job["error"] + caplog.text


async def test_without_a_key_the_job_waits_and_says_why(start_ai, add_profiles):
    service = await start_ai(api_key="", work=True)
    (id,) = await add_profiles(BIO)
    job_id = await service.box.dispatch(DetectProfileLanguage(profile_id=id))
    with anyio.fail_after(10):
        while "GEMINI_API_KEY" not in await service.box.jobs.why(
            job_id
        ):  # until the worker has announced itself
            await anyio.lowlevel.checkpoint()
    assert (await service.box.jobs.get(job_id)).state == "ready"


async def test_the_schedule_queues_the_largest_profiles_that_the_limit_can_serve(
    start_ai, add_profiles
):
    service = await start_ai(limits={"ai-detection": FAST | {"daily": 2}})
    ids = await add_profiles(*[BIO] * 30, "")
    await service.box.dispatch(QueueLanguageDetection())
    await service.drain()
    assert await detected(service.db) == ids[10:30]
    assert (
        await service.db.fetchval(
            "select count(*) from postbox.jobs where name = 'DetectProfileLanguage'"
        )
        == 20
    )


async def test_quality_and_translations_are_stored_and_go_when_the_description_changes(
    start_ai, add_profiles
):
    service = await start_ai(languages=["de", "pt-BR"])
    ids = await add_profiles(BIO)
    for job in (DetectProfileLanguage, AssessDescriptionQuality, TranslateProfileDescription):
        await run(service, ids, job)
    found = await insights(service, ids[0])
    assert found["quality"] == 1 + len(found["summary"]) // 8
    assert found["translations"] == {
        language: f"[{language}] {found['summary']}" for language in ("de", "pt-BR")
    }

    await service.db.execute("update creators.profiles set description = 'Guitar lessons'")
    await run(service, ids)
    found = await insights(service, ids[0])
    assert (found["category"], found["quality"], found["translations"]) == ("music", None, {})


async def test_detection_goes_before_older_work_on_the_same_limit(start_ai, gemini, add_profiles):
    service = await start_ai(limits={"ai-detection": FAST | {"daily": 2}})
    known, new = await add_profiles(BIO, BIO)
    await run(service, [known])
    await service.box.dispatch(TranslateProfileDescription(profile_id=known))
    await run(service, [new])
    assert await detected(service.db) == [known, new]
    assert len(gemini.prompts) == 2
