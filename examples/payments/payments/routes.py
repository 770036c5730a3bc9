import hmac
from typing import Annotated

from msgspec import Meta, Struct

from payments.jobs import RecordPayment
from postbox.http.paging import Page, PageQuery, from_rows, page
from postbox.http.routing import Call, Problem, Routes

routes = Routes()
NEWEST = """
    select id, reference, cents from payments.received
    where $1::bigint is null or id < $1 order by id desc limit $2
"""


class Event(Struct):
    reference: Annotated[str, Meta(min_length=1, max_length=200)]
    cents: Annotated[int, Meta(ge=1, le=10**12)]


class Payment(Event):
    id: int


@routes.post("/hooks/payments", scope=None, status=202, errors=(403,))
async def receive_payment(call: Call, body: bytes) -> None:
    """A payment, with the HMAC-SHA256 of the body in X-Signature."""
    secret = call.settings.payments.webhook_secret
    expected = hmac.new(secret.encode(), body, "sha256").hexdigest()
    given = call.request.headers.get("X-Signature", "")
    if not (secret and given.isascii() and hmac.compare_digest(given, expected)):
        raise Problem(403, "The signature is missing or wrong.")
    event = await call.parse(Event)
    await call.box.dispatch(RecordPayment(reference=event.reference, cents=event.cents))


@routes.get("/api/payments", scope="read")
async def list_payments(call: Call, query: PageQuery) -> Page[Payment]:
    """Payments, newest first."""
    rows = await call.db.fetch(NEWEST, query.after(int), query.limit + 1)
    return page(from_rows(rows, Payment), query, lambda payment: payment.id)
