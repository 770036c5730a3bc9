"""The engine under each kind of load.

Figures are medians of the rounds; memory and recoveries are measured once.
"""

import argparse
import logging
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import uvloop

from benchmarks.engine.delays import DELAYS
from benchmarks.engine.drains import DRAINS
from benchmarks.engine.floor import FLOORS
from benchmarks.engine.hosts import HOSTS, MEMORY, RECOVERIES
from postbox.database.private import PrivateServer

parser = argparse.ArgumentParser(prog="python -m benchmarks.engine", description=__doc__)
parser.add_argument("words", nargs="*", help="run only the measures whose names hold one of these")
parser.add_argument("--rounds", type=int, default=3)
args = parser.parse_args()

measures = {
    name: measure
    for name, measure in (DRAINS | HOSTS | DELAYS | FLOORS | MEMORY | RECOVERIES).items()
    if name == "plain" or not args.words or any(word in name for word in args.words)
}
figures = defaultdict(list)
logging.disable(logging.ERROR)
with (
    tempfile.TemporaryDirectory() as folder,
    (server := PrivateServer(Path(folder, "postgres"))).running(),
):
    uvloop.run(DRAINS["plain"](server))  # a new server is slow until it has made its log files
    for done in range(args.rounds):
        for name, measure in measures.items():
            if not done or name not in MEMORY | RECOVERIES:
                figures[name].append(uvloop.run(measure(server)))
                print(f"{name}: {figures[name][-1]:,.1f}", file=sys.stderr)
medians = {name: statistics.median(measured) for name, measured in figures.items()}
for name, value in medians.items():
    share = f"{value / medians['plain']:6.0%}" if name in DRAINS | HOSTS else ""
    print(f"{name:40}{value:12,.{1 if value < 100 else 0}f}", share)
