"""What the chaos run does to the workers, the network and the database."""

import asyncio
import signal
import time
from contextlib import suppress

from tests.chaos import jobs, sabotage
from tests.chaos.evidence import Fault
from tests.chaos.probes import PATIENCE, Probes
from tests.chaos.servers import AWAY, ROLE, eventually

KINDS = (
    *("kill", "terminate", "freeze", "stall", "cut", "crash", "failover", "lossy_failover"),
    *("read_only", "connections", "timeouts", "isolation", "clock", "open_transaction"),
)
BRIEF = 0.2 * jobs.LEASE
PAST_THE_LEASE = 1.7 * jobs.LEASE
CLOCK_STEP = 3 * jobs.LEASE
TIMEOUTS = {
    "statement_timeout": (5, 20, 100),
    "lock_timeout": (1, 50),
    "idle_in_transaction_session_timeout": (20, 200),
    "idle_session_timeout": (0, 50, 500),
}


class Faults:
    """Each kind is a method, which gets probes that were dispatched for it.

    With `aimed`, a fault waits for its probes. Without, it may meet the recovery from the last.
    """

    def __init__(self, *, cluster, proxies, workers, producer, evidence, rng, aimed, sabotages):
        self._cluster = cluster
        self._proxies = proxies
        self._workers = workers
        self._producer = producer
        self._evidence = evidence
        self._rng = rng
        self._aimed = aimed
        self._patience = PATIENCE if aimed else 0.4
        self._sabotages = sabotages
        self._struck = None

    async def inflict(self, plan):
        await eventually(lambda: any(self._evidence.folder.glob("*.log")))  # work has begun
        if self._sabotages:
            await sabotage.let_first_jobs_end(self._cluster.primary)
        for kind in plan:
            if "failover" in kind:
                await self._cluster.standby_ready()
            await asyncio.sleep(self._rng.uniform(0, 0.3))
            probes = await self._dispatch_probes(kind, 4, writing=kind != "timeouts")
            await probes.have("started", self._patience)
            self._struck = None
            began = time.monotonic()
            await getattr(self, kind)(probes)
            probes.open()
            self._evidence.faults.append(Fault(kind, self._struck, began, time.monotonic()))

    # Workers.

    async def kill(self, probes):
        self._workers.kill(self._strike(probes))

    async def terminate(self, probes):
        self._strike(probes).terminate()

    async def freeze(self, probes):
        worker = self._strike(probes)
        worker.send_signal(signal.SIGSTOP)
        probes.open()
        if "freeze" in self._sabotages:
            await probes.have("ended")
        else:
            await self._last(long_if_aimed=True)
        worker.send_signal(signal.SIGCONT)

    # The network.

    async def stall(self, probes):
        for proxy in self._proxies:
            proxy.flowing.clear()
        probes.open()
        await self._last(long_if_aimed=True)
        for proxy in self._proxies:
            proxy.flowing.set()

    async def cut(self, probes):
        for proxy in self._proxies:
            proxy.cut()

    # The server.

    async def crash(self, probes):
        await self._cluster.primary.crash()
        probes.open()
        await self._cluster.primary.start()

    async def failover(self, probes):
        """To a synchronous standby, which the primary had lost touch with. Nothing may be lost."""
        if "failover" not in self._sabotages:
            await self._cluster.make_synchronous()
        await self._cluster.cut_replication()
        probes.open()
        if "failover" in self._sabotages:
            await self._producer.submit(self._producer.make(jobs.Plain))
        await asyncio.sleep(0.2)
        await self._cluster.fail_over()

    async def lossy_failover(self, probes):
        """The standby misses running jobs, whose handlers return once others have their ids."""
        async with self._producer.turn:
            await self._cluster.cut_replication()
            lost = await self._dispatch_probes("lossy_failover", 80)
            self._evidence.accepted -= {job.serial for job in lost.jobs}
            await lost.have("started", self._patience)
            await self._cluster.fail_over()
            heirs = await self._dispatch_probes("lossy_failover", 80)
        await heirs.have("started", 2 * self._patience)
        lost.open()
        await lost.have("ended", self._patience)
        heirs.open()

    async def read_only(self, probes):
        await self._set_for_a_while(probes, default_transaction_read_only="on")

    async def timeouts(self, probes):
        chosen = {name: self._rng.choice(values) for name, values in TIMEOUTS.items()}
        await self._set_for_a_while(probes, **chosen)

    async def isolation(self, probes):
        level = self._rng.choice(["repeatable read", "serializable"])
        await self._set_for_a_while(probes, default_transaction_isolation=level)

    async def connections(self, probes):
        """The workers' role may keep all, half or none of its connections, and gets no more."""
        primary = self._cluster.primary
        sessions = f"from pg_stat_activity where usename = '{ROLE}'"
        share = 0 if "connections" in self._sabotages else self._rng.choice([0, 0.5, 1])
        most = int(share * await primary.ask(f"select count(*) {sessions}"))
        await primary.ask(f"alter role {ROLE} connection limit {most}")
        beyond = f"select pid {sessions} order by random() offset {most}"
        await primary.ask(f"select count(pg_terminate_backend(pid)) from ({beyond}) beyond")
        await self._let_through(probes)
        await primary.ask(f"alter role {ROLE} connection limit -1")

    async def clock(self, probes):
        """Forward, and soon back: while libfaketime is ahead, the server's timeouts come late."""
        self._step_clock(CLOCK_STEP)
        if "clock" in self._sabotages:
            await sabotage.reap_by_the_clock(self._cluster.primary, probes)
        else:
            await asyncio.sleep(jobs.LEASE / 2)
        self._step_clock(-CLOCK_STEP)

    async def open_transaction(self, probes):
        """A user's transaction has dispatched a unique, scheduled job, whose tick then comes due.

        Meanwhile a worker dies. Its jobs must end elsewhere, and another schedule must fire.
        """
        primary = self._cluster.primary
        (job,) = self._producer.make(jobs.Plain)
        connection = await primary.connect(ROLE)
        await connection.execute("begin")
        work = [jobs.UniqueScheduled(), job]
        last_id = max(await self._producer.box.dispatch_many(work, connection=connection))
        patience = PATIENCE
        if "open_transaction" in self._sabotages:
            await sabotage.take_what_outcomes_need(connection)
            patience = 0.5
        await self.kill(probes)
        probes.open()
        query = """
            select not exists (select from postbox.live where name like '%Probe')
                and (select count(*) > 1 from postbox.jobs where id > $1 and name = 'Scheduled')
        """
        if not await eventually(lambda: primary.ask(query, last_id), patience):
            self._evidence.stalls.append(time.monotonic())
        if self._rng.random() < 0.5:
            await connection.execute("commit")
            self._evidence.accepted.add(job.serial)
        else:
            self._evidence.rolled_back.add(job.serial)
        await connection.close()

    async def _dispatch_probes(self, kind, count, *, writing=True):
        """Fresh ones for each attempt, since a dispatch that failed may have been stored."""
        for _ in range(100):
            serials = self._producer.serials(count)
            probes = Probes(self._evidence.folder, kind, serials, writing=writing)
            with suppress(*AWAY):
                await self._producer.submit(probes.jobs)
                return probes
            probes.open()
            await asyncio.sleep(0.05)
        raise AssertionError("no probe could be dispatched")

    def _strike(self, probes):
        """A worker that holds probes, if any does."""
        processes = self._workers.processes
        pids = probes.pids()
        worker = self._rng.choice([each for each in processes if each.pid in pids] or processes)
        self._struck = worker.pid
        return worker

    def _step_clock(self, seconds):
        self._cluster.step_clock(seconds)
        self._evidence.clock_steps.append(time.monotonic())

    async def _set_for_a_while(self, probes, **settings):
        primary = self._cluster.primary
        await primary.configure(**settings)
        await asyncio.sleep(0.1)  # the server passes the reload on to each session
        await self._let_through(probes)
        await primary.configure(**dict.fromkeys(settings))

    async def _let_through(self, probes):
        probes.open()
        await asyncio.gather(probes.have("ended", self._patience), self._last())

    async def _last(self, *, long_if_aimed=False):
        long = long_if_aimed if self._aimed else self._rng.random() < 0.3
        await asyncio.sleep(PAST_THE_LEASE if long else BRIEF)
