from django.core.mail import send_mail
from django.template.loader import render_to_string

from orders.models import Order, Payment
from postbox import BlockingContext, Job
from postbox.contrib.django import completing


class ChargeOrder(Job):
    order: int

    def handle(self, ctx: BlockingContext) -> None:
        order = Order.objects.get(id=self.order)
        with completing(ctx):  # one payment and one receipt, however often the job runs
            Payment.objects.create(order=order)
            text = render_to_string("receipt.txt", {"order": order})
            ctx.dispatch(SendReceipt(to=order.email, text=text))


class SendReceipt(Job):
    to: str
    text: str

    queue = "emails"
    tries = 5

    def handle(self, ctx: BlockingContext) -> None:
        send_mail("Your receipt", self.text, "shop@example.com", [self.to])
