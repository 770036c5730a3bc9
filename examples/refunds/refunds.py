"""An order as one function: charge, wait for approval, ship, or else refund.

A table stands in for the payment provider and the carrier.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from postbox import Context, Fail, Job, JobFailed, Postbox, batch

LEDGER = "create table if not exists ledger (id serial, order_id int, what text)"
ENTER = "insert into ledger (order_id, what) values ($1, $2) returning id"


@asynccontextmanager
async def lifespan(box: Postbox) -> AsyncIterator[None]:
    await box.db.execute(LEDGER)
    yield


@dataclass
class Charge:
    id: int
    amount: Decimal


class PrintLabel(Job):
    order: int
    item: str

    async def handle(self, ctx: Context) -> str:
        if self.item == "piano":
            raise Fail("no carrier takes a piano")
        return f"{self.order}-{self.item}"


class FulfilOrder(Job):
    order: int
    items: list[str]
    amount: Decimal

    async def handle(self, ctx: Context) -> str:
        async with ctx.transaction():
            charge = await ctx.step("charge", self.charge, ctx)
        try:
            answer = await ctx.receive("approval", timeout=timedelta(days=3))
            if answer is not True:
                return await self.refund(ctx, charge, "it was declined")
            parcels = batch(*(PrintLabel(order=self.order, item=item) for item in self.items))
            labels = await ctx.run("labels", parcels)
        except (TimeoutError, JobFailed) as error:
            return await self.refund(ctx, charge, str(error))
        ctx.on_success(ENTER, self.order, f"shipped {', '.join(labels)}")
        return "shipped"

    async def charge(self, ctx: Context) -> Charge:
        entry = await ctx.db.fetchval(ENTER, self.order, f"charged {self.amount}")
        return Charge(entry, self.amount)

    async def refund(self, ctx: Context, charge: Charge, reason: str) -> str:
        async with ctx.transaction():
            what = f"refunded {charge.amount}: {reason}"
            await ctx.step("refund", ctx.db.fetchval, ENTER, self.order, what)
        return "refunded"
