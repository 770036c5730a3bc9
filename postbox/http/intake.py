"""Lets the jobs of requests that arrive together share one statement and one commit."""

from typing import Any

from postbox.database.group_commit import GroupCommit
from postbox.queues.box import Postbox
from postbox.queues.errors import DispatchError
from postbox.queues.job import Job


class Intake:
    def __init__(self, box: Postbox) -> None:
        self._box = box
        # Only after a DispatchError is it certain that nothing was stored.
        self._commits = GroupCommit[Job, int](
            box.dispatch_many, may_split=lambda error: isinstance(error, DispatchError)
        )

    async def dispatch(self, job: Job, **options: Any) -> int:
        """Returns once the job is committed."""
        if (
            options or job.unique
        ):  # a unique key can wait on someone's open transaction, and would hold up the rest
            return await self._box.dispatch(job, **options)
        return await self._commits.submit(job)
