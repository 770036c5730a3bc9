"""What follows an order's confirmation."""

from postbox import Context, Fail, Job


class OrderJob(Job):
    order_id: int

    tags = ("order:{order_id}",)

    async def record(self, ctx: Context, what: str) -> None:
        # The row and the job's success commit together, so a crash cannot record anything twice.
        async with ctx.transaction(complete=True) as connection:
            await connection.execute(
                "insert into order_events (order_id, what) values ($1, $2)", self.order_id, what
            )


class ProcessPayment(OrderJob):
    queue = "critical"

    async def handle(self, ctx: Context) -> None:
        await self.record(ctx, "paid")


class SendOrderConfirmationEmail(OrderJob):
    queue = "emails"
    tries = 3
    backoff = 60
    timeout = 120

    async def handle(self, ctx: Context) -> None:
        await self.record(ctx, "confirmed")

    async def failed(self, ctx: Context, error: str) -> None:
        ctx.log.error(
            "the confirmation was not sent", extra={"order_id": self.order_id, "error": error}
        )


class ProcessInvoice(OrderJob):
    async def handle(self, ctx: Context) -> None:
        await self.record(ctx, "invoiced")


class UpdateInventory(OrderJob):
    async def handle(self, ctx: Context) -> None:
        async with ctx.transaction(complete=True) as connection:
            quantity = await connection.fetchval(
                "select quantity from orders where id = $1", self.order_id
            )
            if (
                await connection.fetchval(
                    "update stock set units = units - $1 returning units", quantity
                )
                < 0
            ):
                # Rolls back, and is not tried again.
                raise Fail(f"fewer than {quantity} are in stock")


class NotifyWarehouse(OrderJob):
    async def handle(self, ctx: Context) -> None:
        await self.record(ctx, "sent to the warehouse")


class SendOrderReadyNotification(OrderJob):
    queue = "low"

    async def handle(self, ctx: Context) -> None:
        await self.record(ctx, "ready")


class ReportOrderTrouble(OrderJob):
    queue = "high"

    async def handle(self, ctx: Context) -> None:
        await self.record(ctx, f"trouble in batch {await ctx.flow_id()}")
