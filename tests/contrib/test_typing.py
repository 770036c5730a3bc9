"""Both type checkers must object to the marked lines of a user's jobs, and to no others."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pyright

ROOT = Path(__file__).parents[2]
JOBS = """
from dataclasses import dataclass
from typing import assert_type

from postbox import BlockingContext, BlockingPostbox, Context, Job, Postbox


@dataclass
class Receipt:
    total: int


class Charge(Job):
    note: str = ""
    order: int

    tries = 5

    async def handle(self, ctx: Context) -> Receipt:
        return Receipt(self.order)


class Count(Job):
    pages: int

    def handle(self, ctx: BlockingContext) -> list[int]:
        return [self.pages]


async def use(box: Postbox, jobs: BlockingPostbox) -> None:
    job_id = await box.dispatch(Charge(order=1), delay=5)
    assert_type(await box.result(job_id, Charge), Receipt)
    assert_type(await box.result(job_id, Count, timeout=1), list[int])
    assert_type(await box.dispatch_sync(Charge(order=1)), Receipt)
    assert_type(jobs.result(job_id, Charge), Receipt)
    assert_type(jobs.dispatch_sync(Count(pages=1)), list[int])
    print(jobs.result(job_id, Charge).sum)  # wrong
    Count(1)  # wrong
    Charge()  # wrong
    Charge(order="1")  # wrong
    await box.dispatch(Charge(order=1), dealy=5)  # wrong
"""
WRONG = {number for number, line in enumerate(JOBS.splitlines(), 1) if line.endswith("# wrong")}


def test_mypy(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    command = [sys.executable, "-m", "mypy", tmp_path / "jobs.py"]  # with the cache of `make lint`
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert set(map(int, re.findall(r"jobs\.py:(\d+): error", report))) == WRONG, report


def test_pyright(tmp_path, require_program):
    (tmp_path / "jobs.py").write_text(JOBS)
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(ROOT)]}))
    # Not through its wrapper, which asks the network for newer versions.
    program = Path(pyright.__file__).with_name("dist") / "index.js"
    command = [require_program("node"), program, "--outputjson", "--pythonpath", sys.executable]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    faults = json.loads(report)["generalDiagnostics"]
    assert {fault["range"]["start"]["line"] + 1 for fault in faults} == WRONG, report
