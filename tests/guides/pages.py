"""Runs a page's examples from top to bottom, as one module: python -m tests.guides.pages NAME."""

import ast
import asyncio
import os
import re
import sys
import tomllib
from contextlib import AsyncExitStack
from pathlib import Path
from types import ModuleType

from postbox import Job, Postbox
from postbox.config import build_settings
from postbox.service.inventory import take_inventory

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    """Each is padded with newlines, so that a traceback has the page's line numbers."""
    text = page.read_text()
    found = re.finditer(rf"(?ms)^```{language}\n(.*?)^```", text)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def set_up_other_libraries(url):
    import django
    import psycopg
    import sqlalchemy
    from django.conf import settings

    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # the page mixes async and blocking examples
    options = psycopg.conninfo.conninfo_to_dict(url)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "OPTIONS": options,
    }
    settings.configure(DATABASES={"default": database})
    django.setup()
    return {
        "engine": sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=lambda: psycopg.connect(url)
        )
    }


async def run(page, url):
    names = vars(sys.modules.setdefault("page", ModuleType("page")))
    if "from django" in page.read_text():
        names |= set_up_other_libraries(url)
    statements = [
        statement for block in blocks(page, "python") for statement in ast.parse(block).body
    ]
    async with AsyncExitStack() as stack:
        for statement in statements:
            code = compile(
                ast.Module([statement], []), page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            )
            if pending := eval(code, names):
                await pending
            # `box` knows all that the page has defined so far.
            if isinstance(statement, ast.ClassDef):
                jobs = [
                    value
                    for value in names.values()
                    if type(value) is type(Job) and value is not Job
                ]
                await stack.aclose()
                box = await stack.enter_async_context(
                    Postbox.connect(url, jobs=jobs, limits=names.get("LIMITS"))
                )
                names["box"] = box
        for block in blocks(page, "sql"):
            await box.db.execute(block)
    for block in blocks(page, "toml"):
        settings = build_settings(
            tomllib.loads(block) | {"jobs": ["page"], "creators": {"enabled": False}}
        )
        inventory = take_inventory(settings)
        inventory.groups(inventory.registry().queues)
    print(
        sum(isinstance(statement, ast.Assert) for statement in statements)
        + len(blocks(page, "toml")),
        "checks",
    )


if __name__ == "__main__":
    asyncio.run(run(DOCS / f"{sys.argv[1]}.md", os.environ["DATABASE_URL"]))
