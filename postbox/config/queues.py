"""The tables that steer the engine.

In the named ones, a key that is left out keeps the value given in code.
"""

from typing import Annotated, Literal

from msgspec import Meta

from postbox.config.section import Section

Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Seconds = Annotated[float, Meta(gt=0, le=10**9)]


class WorkerSettings(Section):
    """The process that runs jobs."""

    lease: Annotated[
        float, Meta(ge=1, description="Seconds of silence after which a process counts as dead.")
    ] = 10
    grace: Annotated[
        float,
        Meta(
            ge=0, description="Seconds that running jobs get on SIGTERM, before they are put back."
        ),
    ] = 25
    concurrency: Annotated[
        Count, Meta(description="Jobs at once on each queue that has no number of its own.")
    ] = 20
    children: Annotated[
        int,
        Meta(ge=0, description="Child processes for jobs with process = True. 0 is one a core."),
    ] = 0
    history_days: Annotated[
        float,
        Meta(
            ge=0,
            le=36_500,
            description="How long all hosts keep finished jobs. Failed ones stay until removed. "
            "0 leaves it as it is: 7 until a worker has set it.",
        ),
    ] = 0


class QueueSettings(Section):
    """One queue. A job's own tries and timeout win over its queue's."""

    concurrency: Annotated[Count | None, Meta(description="Jobs at once, in each process.")] = None
    tries: Annotated[
        Count | None, Meta(description="Failures after which a job has failed for good.")
    ] = None
    timeout: Annotated[Seconds | None, Meta(description="Seconds that one run may take.")] = None


class SupervisorSettings(Section):
    """One pool of slots that several queues share, in each process."""

    queues: Annotated[tuple[str, ...], Meta(description="The queues, most urgent first.")] = ()
    balance: Annotated[
        Literal["auto", "simple", "strict"],
        Meta(
            description="auto: slots follow the work. simple: an even split. strict: "
            "earlier queues go first."
        ),
    ] = "auto"
    strategy: Annotated[
        Literal["time", "size"],
        Meta(description="What auto weighs: the time to clear a queue, or its length."),
    ] = "time"
    concurrency: Annotated[Count, Meta(description="Slots in the pool.")] = 20
    minimum: Annotated[int, Meta(ge=0, description="Slots that each queue keeps.")] = 1
    maximum: Annotated[Count | None, Meta(description="The most slots that one queue gets.")] = None
    shift: Annotated[
        Count, Meta(description="The most slots that a queue gains or loses in one step of auto.")
    ] = 1
    cooldown: Annotated[Seconds, Meta(description="Seconds between those steps.")] = 3
    tries: Annotated[Count | None, Meta(description="The default for these queues.")] = None
    timeout: Annotated[
        Seconds | None, Meta(description="The default for these queues, in seconds.")
    ] = None

    def __post_init__(self) -> None:
        if not self.queues:
            raise ValueError("queues must name at least one queue")
        if self.minimum * len(self.queues) > self.concurrency:
            raise ValueError(
                f"concurrency is too small to give {len(self.queues)} "
                f"queues a minimum of {self.minimum}"
            )
        if self.maximum is not None and self.maximum < self.minimum:
            raise ValueError("maximum is below minimum")


class LimitSettings(Section):
    """One limit, exact across all hosts."""

    # These have no bounds of their own: the engine's Limit checks them.
    rate: Annotated[int | None, Meta(description="Charges in any window of `per` seconds.")] = None
    per: Annotated[float | None, Meta(description="The rate's window, in seconds.")] = None
    concurrency: Annotated[int | None, Meta(description="Jobs that may run at once.")] = None
    daily: Annotated[int | None, Meta(description="Charges in a day.")] = None
    timezone: Annotated[str | None, Meta(description="Where that day begins at midnight.")] = None
    shares: Annotated[
        dict[str, float] | None,
        Meta(description="Percent of `daily` that is kept for each named use."),
    ] = None
    per_key: Annotated[
        bool | None, Meta(description="Count each value of a job's `limit_by` apart.")
    ] = None
    failures: Annotated[
        int | None, Meta(description="So many failures within `per` hold the limit.")
    ] = None
    rest: Annotated[float | None, Meta(description="Seconds that such a hold lasts.")] = None


class ScheduleSettings(Section):
    """Changes the schedule of this name, or with `job` adds one."""

    cron: Annotated[str | None, Meta(description="When, as a cron expression.")] = None
    timezone: Annotated[str | None, Meta(description="The zone in which it is read.")] = None
    job: Annotated[str | None, Meta(description="The job to queue.")] = None
    args: Annotated[dict[str, object] | None, Meta(description="Its arguments.")] = None
    queue: Annotated[str | None, Meta(description="A queue other than the job's own.")] = None
    enabled: Annotated[bool, Meta(description="false turns it off.")] = True
