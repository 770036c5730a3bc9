from postbox import Context, Job

# A provider may send an event twice, so the second insert does nothing.
INSERT = "insert into payments.received (reference, cents) values ($1, $2) on conflict do nothing"


class RecordPayment(Job):
    reference: str
    cents: int

    async def handle(self, ctx: Context) -> None:
        ctx.on_success(INSERT, self.reference, self.cents)
