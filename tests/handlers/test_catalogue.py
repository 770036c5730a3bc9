"""Holds the 32 built-in jobs to their settings, as `postbox job:list` reports them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.reference import load_commands

MINUTE, HOUR, DAY = 60, 3600, 86_400
USUAL = {"backoff": [10, 60, 300], "retry_for": None, "unique": False, "unique_for": None}
UNIQUE = {"unique": True}

# name: queue, tries, timeout, and what differs from USUAL
CATALOGUE = {
    "ImportWatcherFromUrl": (
        "imports-youtube",
        3,
        120,
        {"backoff": [30, 120, 600], "retry_for": 7 * DAY},
    ),
    "ProcessWatcherImportRun": ("imports-youtube", 1, 300, {}),
    "SyncYouTubeVideoStats": ("default", 5, 600, UNIQUE | {"retry_for": DAY}),
    "FindRelatedYouTubeChannels": (
        "youtube-related-channels",
        5,
        300,
        UNIQUE | {"unique_for": 2 * HOUR},
    ),
    "ProcessPendingYouTubeImports": ("imports-youtube", 1, 120, {}),
    "RecalculateRelatedChannelScores": ("youtube-related-channels", 1, 120, {}),
    "ResolveRelatedChannelRelationship": (
        "youtube-related-channels",
        5,
        300,
        {"backoff": [60, 300, 600, 1800, 3600]},
    ),
    "FindRelatedInstagramProfiles": (
        "instagram-related-profiles",
        3,
        60,
        UNIQUE | {"unique_for": HOUR},
    ),
    "RecalculateRelatedInstagramScores": ("instagram-related-profiles", 1, 120, {}),
    "FindCrossPlatformRelatedProfiles": (
        "cross-platform-related",
        3,
        60,
        UNIQUE | {"unique_for": HOUR},
    ),
    "DetectProfileLanguage": (
        "ai-detection",
        3,
        60,
        UNIQUE | {"unique_for": DAY, "retry_for": DAY, "backoff": [60, 300, 900]},
    ),
    "RetryInactiveProfileScrape": ("profile-retry", 1, 60, {}),
    "RefreshSocialProfile": ("default", 3, 60, {}),
    "BuildOwnerDashboardSnapshots": ("default", 3, 60, {}),
    "ConsolidateTagChunk": ("default", 3, 60, {"retry_for": 12 * HOUR}),
    "SendNotificationEmail": ("emails", 5, 60, UNIQUE),
    "TrackMatomoPageView": ("matomo", 5, 15, {}),
    "TrackMatomoEvent": ("matomo", 5, 15, {}),
    "ImportContactLinkProfile": ("imports-youtube", 3, 120, UNIQUE | {"retry_for": DAY}),
    "FetchNewYouTubeVideo": ("default", 3, 60, UNIQUE | {"unique_for": 10 * MINUTE}),
    "GenerateOgImageJob": ("og-images", 3, 60, UNIQUE | {"unique_for": 10 * MINUTE}),
    "SanitizeProfileBatch": ("default", 1, 60, {}),
    "EnsureProfileFromContactLink": ("profile-discovery", 3, 60, UNIQUE),
    "AssessDescriptionQuality": ("ai-detection", 3, 60, UNIQUE),
    "TranslateProfileDescription": ("ai-detection", 3, 60, UNIQUE),
    "ScheduleProfileRelatedCalculations": ("cross-platform-related", 1, 60, UNIQUE),
    "CalculateProfileMetricsBatch": ("pipeline", 3, 60, {}),
    "BuildDailyRollupsBatch": ("pipeline", 1, 900, {}),
    "BuildLeaderboardsJob": ("pipeline", 3, 60, {}),
    "BuildGlobalLeaderboardsJob": ("pipeline", 3, 60, {}),
    "CalculateTrendingScoresBatch": ("pipeline", 3, 60, {}),
    "RunPipelinePhase3": ("pipeline", 3, 60, {}),
}

RATE_LIMITS = {
    "DetectProfileLanguage": "ai-detection",
    "AssessDescriptionQuality": "ai-detection",
    "TranslateProfileDescription": "ai-detection",
    "ConsolidateTagChunk": "tag-consolidation",
    "FindRelatedYouTubeChannels": "youtube-research",
}

SCHEDULES = {
    "*/5 * * * *": {
        "ProcessPendingYouTubeImports",
        "ScheduleYouTubeFeedPolls",
        "ScheduleYouTubeSubscriptions",
    },
    "*/15 * * * *": {"QueueLanguageDetection"},
    r"\d+ * * * *": {
        "ScheduleYouTubeRefreshes",
        "ScheduleYouTubeVideoStats",
        "QueueRelatedSearches",
    },
    "0 */2 * * *": {"QueueInstagramDailyScrapes"},
    "45 0 * * *": {"RunPipeline"},
    "0 3 * * *": {"ScheduleInactiveProfileRetries", "DiscoverProfilesFromLinks", "QueueOgImages"},
    r"\d+ 4 * * 0": {"SanitizeProfiles", "QueueTagConsolidation"},
}
COMMANDS = (
    "ai:assess-quality ai:translate-descriptions og-images:generate pipeline:run"
    " profiles:retry-inactive profiles:sanitize related:recalculate"
    " social:discover-from-links tags:consolidate"
)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    command = [sys.executable, "-m", "postbox", "job:list", "--json"]
    output = subprocess.check_output(command, cwd=tmp_path_factory.mktemp("no-config"))
    return {job["name"]: job for job in json.loads(output)}


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_built_in_job_has_its_settings(listed, name):
    queue, tries, timeout, differences = CATALOGUE[name]
    expected = {"queue": queue, "tries": tries, "timeout": timeout, **USUAL, **differences}
    assert {setting: listed[name][setting] for setting in expected} == expected
    assert name not in RATE_LIMITS or RATE_LIMITS[name] in listed[name]["limits"]


async def test_the_built_in_schedules_fire_at_their_times(start_service):
    service = await start_service()
    await service.box.record()
    recorded = await service.box.schedules.list()
    for cron, jobs in SCHEDULES.items():
        assert {
            one.name for one in recorded if re.fullmatch(cron.replace("*", r"\*"), one.cron)
        } == jobs
    assert {one.timezone for one in recorded} == {"UTC"}


def test_every_trigger_is_a_command():
    assert set(COMMANDS.split()) <= load_commands().keys()


def test_the_manual_names_every_built_in_job(listed):
    page = (Path(__file__).parents[2] / "docs/built-in-jobs.md").read_text()
    assert set(re.findall(r"^\| ([A-Z][a-z]+[A-Z]\w+) \|", page, re.MULTILINE)) == listed.keys()
    assert len(CATALOGUE) == 32
