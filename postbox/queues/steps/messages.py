"""Messages to jobs: checking one, and reading the database's answer to it."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import msgspec

from postbox.database import Queries
from postbox.queues.definition.checks import check_name
from postbox.queues.dispatch.arguments import encode_json
from postbox.queues.dispatch.drivers import store_on
from postbox.queues.dispatch.statements import Statement
from postbox.queues.errors import DispatchError, JobEnded, UnknownId

sql = Queries(__file__)
_REFUSALS = {"unknown": UnknownId, "ended": JobEnded, "limit": DispatchError}


class Message(NamedTuple):
    job: int
    topic: str
    body: str  # JSON

    @classmethod
    def checked(cls, job_id: int, topic: str, body: object) -> Self:
        if isinstance(job_id, bool) or not isinstance(job_id, int):
            raise DispatchError(f"A message goes to a job's id, not to a {type(job_id).__name__}")
        if not 0 < job_id < 2**63:
            raise UnknownId(f"There is no job {job_id}.")
        check_name(topic, "A topic", DispatchError)
        try:
            return cls(job_id, topic, encode_json(body, "the message").decode())
        except (TypeError, ValueError, RecursionError, msgspec.EncodeError) as error:
            raise DispatchError(f"Message {topic!r} cannot be stored: {error}") from None

    def statement(self, *, may_lock: bool = False) -> Statement:
        return Statement(sql.send, (*self, may_lock))

    async def send_on(self, connection: Any, schema: str) -> None:
        check_sent(await store_on(connection, self.statement(), schema))


def check_sent(answer: str) -> None:
    """Raises the refusal, if postbox.try_send has answered with one."""
    cause, _, refusal = answer.partition(" ")
    if refusal:
        raise _REFUSALS[cause](refusal)
