"""What follows the purchase of an e-book."""

import hashlib
from pathlib import Path

from postbox import BlockingContext, Context, Job, chain
from postbox.queues.flows import Flow


class ProcessBookWatermark(Job):
    user_id: int
    book_id: int
    order_number: str

    queue = "watermark"
    tries = 3
    timeout = 120
    backoff = (5, 15, 45)
    unique = True
    unique_by = ("user_id", "book_id")
    unique_for = 60
    process = True  # work for the processor gets a child process, which the timeout can kill

    def handle(self, ctx: BlockingContext) -> str:
        text = Path("originals", f"{self.book_id}.txt").read_text()
        copy = Path("watermarked", f"{self.user_id}_{self.book_id}.txt")
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(f"{text}Bought by user {self.user_id}, order {self.order_number}\n")
        return str(copy)

    async def failed(self, ctx: Context, error: str) -> None:
        ctx.log.critical(
            "no watermark", extra={"user_id": self.user_id, "book_id": self.book_id, "error": error}
        )


class SealEbook(Job):
    def handle(self, ctx: BlockingContext) -> str:
        (copy,) = ctx.results()
        return hashlib.sha256(Path(copy).read_bytes()).hexdigest()


class SendEbookDownloadLink(Job):
    user_id: int

    queue = "high"

    def handle(self, ctx: BlockingContext) -> None:
        copy, seal = ctx.results()
        Path("outbox").mkdir(exist_ok=True)
        Path("outbox", f"{self.user_id}.txt").write_text(
            f"https://books.example.com/{copy}?seal={seal}\n"
        )


def delivery(user_id: int, book_id: int, order_number: str) -> Flow:
    return chain(
        ProcessBookWatermark(user_id=user_id, book_id=book_id, order_number=order_number),
        SealEbook(),
        SendEbookDownloadLink(user_id=user_id),
    )
