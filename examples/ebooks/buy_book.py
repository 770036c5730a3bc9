"""python buy_book.py USER BOOK ORDER: queues the delivery, waits for it, and prints the link."""

import os
import sys
from pathlib import Path

from ebooks import delivery

from postbox import BlockingPostbox

if __name__ == "__main__":
    user_id, book_id, order_number = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    with BlockingPostbox(os.environ["DATABASE_URL"]) as box:
        box.result(box.dispatch(delivery(user_id, book_id, order_number)), timeout=60)
    print(Path("outbox", f"{user_id}.txt").read_text(), end="")
