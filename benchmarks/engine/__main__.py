import argparse
import logging
import statistics
import tempfile
from pathlib import Path

import uvloop

from benchmarks.engine.delays import DELAYS
from benchmarks.engine.drains import DRAINS
from benchmarks.engine.hosts import HOSTS, MEMORY, RECOVERIES
from postbox.database.private import PrivateServer

parser = argparse.ArgumentParser(prog="python -m benchmarks.engine")
parser.add_argument("words", nargs="*", help="run only the measures whose names hold one of these")
parser.add_argument("--rounds", type=int, default=3)
args = parser.parse_args()

measures = {
    name: measure
    for name, measure in (DRAINS | HOSTS | DELAYS | MEMORY | RECOVERIES).items()
    if name == "plain" or not args.words or any(word in name for word in args.words)
}
logging.disable(logging.ERROR)
with tempfile.TemporaryDirectory() as folder, (server := PrivateServer(Path(folder, "postgres"))).running():
    rounds = [{name: uvloop.run(measure(server)) for name, measure in measures.items()} for _ in range(args.rounds)]
medians = {name: statistics.median(each[name] for each in rounds) for name in measures}
for name, value in medians.items():
    print(
        f"{name:36}{value:12,.{2 if value < 100 else 0}f}",
        f"{value / medians['plain']:6.0%}" * (name in DRAINS | HOSTS),
    )
