"""Creator tracking, as an App. Parts are given by name, so that `postbox --help` imports none."""

from pathlib import Path

from postbox.app import Alias, App, DashboardPage
from postbox.handlers import platforms

FOLDER = Path(__file__).parent
PACKAGE = "postbox.handlers"
TOPICS = (
    "ai",
    "discovery",
    "imports",
    "mail",
    "matomo",
    "owners",
    "pipeline",
    "platforms",
    "previews",
    "profiles",
    *platforms.NAMES,
)

COMMANDS = {
    "ai": {
        "ai:detect-languages": "Queue detection for profiles with new text.",
        "ai:assess-quality": "Queue a score for each new description.",
        "ai:translate-descriptions": "Queue the missing translations.",
        "tags:consolidate": "Queue the merging of tags.",
        "tags:aliases": "List the tags that were merged into others.",
        "tags:unmerge": "Undo a tag's merge, for good.",
    },
    "demo": {"demo": "Try everything on made-up data."},
    "discovery": {
        "social:discover-from-links": "Create the profiles that tracked ones link to.",
        "related:recalculate": "Score every stored relation again.",
        "profiles:sanitize": "Deactivate small, silent, unwatched profiles.",
    },
    "imports": {
        "import": "Import channels and profiles.",
        "import:list": "List imports, newest first.",
        "import:show": "List what became of each row of an import.",
    },
    "instagram": {
        "collector:list": "List collectors.",
        "instagram:scrape": "Queue today's outstanding scrapes now.",
    },
    "owners": {
        "owner:list": "List owners.",
        "owner:create": "Add an owner.",
        "owner:update": "Change an owner's details.",
        "owner:remove": "Remove an owner.",
        "workspace:list": "List workspaces.",
        "workspace:create": "Add a workspace.",
        "workspace:remove": "Remove a workspace.",
        "watcher:list": "List watchers.",
        "watcher:create": "Add a watcher.",
        "watcher:link": "Link a stored profile to a watcher.",
        "watcher:remove": "Remove a watcher.",
    },
    "pipeline": {"pipeline:run": "Work out a day's scores, lists and trends."},
    "previews": {"og-images:generate": "Queue the missing and old preview images."},
    "profiles": {
        "profiles:list": "List profiles.",
        "profiles:export": "Print a profile's daily figures as CSV.",
        "profiles:retry-inactive": "Try again the profiles that were not found.",
    },
    "youtube": {
        "youtube:refresh": "Refresh some channels now.",
        "youtube:sync": "Store the statistics of some channels' videos.",
        "youtube:status": "Show whether pushes and polls keep up.",
    },
}

PAGES = [
    DashboardPage("/profiles", "Profiles", "profiles", "profile"),
    DashboardPage("/leaderboards", "Leaderboards", "leaderboards"),
    DashboardPage("/trending", "Trending", "trending"),
    DashboardPage("/links", "Links", "links"),
    DashboardPage("/imports", "Imports", "imports", "import"),
    DashboardPage("/watchers", "Watchers", "watchers", "watcher"),
    DashboardPage("/owners", "Owners", "owners", "owner"),
    DashboardPage("/collectors", "Collectors", "collectors"),
    DashboardPage("/subscriptions", "WebSub", "subscriptions"),
]


def _modules(part: str) -> list[str]:
    """That module or package, of each topic that has it."""
    return [
        f"{PACKAGE}.{topic}.{part}"
        for topic in TOPICS
        if (FOLDER / topic / f"{part}.py").exists()
        or (FOLDER / topic / part / "__init__.py").exists()
    ]


app = App(
    "creators",
    jobs=_modules("jobs"),
    queues=f"{PACKAGE}.queues:QUEUES",
    settings={
        "creators": f"{PACKAGE}.settings:CreatorSettings",
        "youtube": f"{PACKAGE}.youtube.settings:YouTubeSettings",
        "collectors": f"{PACKAGE}.instagram.settings:CollectorSettings",
        "discovery": f"{PACKAGE}.discovery.settings:DiscoverySettings",
        "gemini": f"{PACKAGE}.ai.settings:GeminiSettings",
        "matomo": f"{PACKAGE}.matomo.settings:MatomoSettings",
        "pipeline": f"{PACKAGE}.pipeline.settings:PipelineSettings",
        "alerts": f"{PACKAGE}.instagram.settings:CollectorAlertSettings",
        "mail": f"{PACKAGE}.mail.settings:OwnerMailSettings",
    },
    aliases=[
        Alias("YOUTUBE_API_KEY", "youtube.api_key"),
        Alias("GEMINI_API_KEY", "gemini.api_key"),
        Alias(
            "AI_ENHANCER_RATE_PER_MINUTE",
            "limits.ai-detection.rate",
            also={"limits.ai-detection.per": "60"},
        ),
    ],
    migrations=FOLDER,
    routes=_modules("routes"),
    scopes=["collector"],
    secret_paths=["/websub/", "/unsubscribe/"],
    commands={f"{PACKAGE}.{topic}.commands": names for topic, names in COMMANDS.items()},
    pages=PAGES,
    assets=[FOLDER / topic / "pages" for topic in TOPICS],
    checks=[f"{PACKAGE}.{topic}.checks:check" for topic in ("youtube", "ai", "previews")],
    alerts=[f"{PACKAGE}.instagram.alerts:monitor"],
)
