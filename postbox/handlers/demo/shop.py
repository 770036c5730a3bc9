"""A made-up shop's jobs, which give the dashboard tags, logs, a secret and failures to show."""

from postbox import Context, Fail, Job


class ChargeCard(Job):
    order: int
    customer: str
    card: str

    queue = "shop"
    tags = ("customer:{customer}",)
    secret = ("card",)

    async def handle(self, ctx: Context) -> dict[str, str]:
        ctx.log.info("Charging card %s for order %d", self.card, self.order)
        if self.card.startswith("expired"):
            ctx.log.warning("The bank says that the card has expired")
            raise Fail(f"The card for order {self.order} was declined")
        return {"receipt": f"R-{self.order}"}


class ShipOrder(Job):
    order: int

    queue = "shop"

    async def handle(self, ctx: Context) -> None:
        ctx.log.info("Order %d is on its way", self.order)


JOBS = ChargeCard, ShipOrder
