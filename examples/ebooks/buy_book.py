"""python buy_book.py USER BOOK ORDER: queues the delivery, waits for it, and prints the link."""

import argparse
import os
import sys
from pathlib import Path

from ebooks import delivery

from postbox import BlockingPostbox

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("user", type=int)
    parser.add_argument("book", type=int)
    parser.add_argument("order")
    args = parser.parse_args()
    url = os.environ.get("DATABASE_URL") or sys.exit("Set DATABASE_URL=$(postbox database:url)")
    with BlockingPostbox(url) as box:
        box.result(box.dispatch(delivery(args.user, args.book, args.order)), timeout=60)
    print(Path("outbox", f"{args.user}.txt").read_text(), end="")
