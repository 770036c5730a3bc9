from asgiref.sync import sync_to_async
from django.db import connection, transaction
from django.utils import timezone, translation

from lab.models import Note
from postbox import Job
from postbox.contrib.django import completing, dispatch


def describe_state():
    with connection.cursor() as cursor:
        cursor.execute("select pg_backend_pid(), now() = statement_timestamp()")
        backend, is_outside_transaction = cursor.fetchone()
    return {
        "backend": backend,
        "in_transaction": connection.in_atomic_block or not is_outside_transaction,
        "language": translation.get_language(),
        "zone": timezone.get_current_timezone_name(),
    }


def act(what):
    if what == "write":
        Note.objects.create(text="written")
    elif what == "fill pool":
        connection.pool.open(wait=True)
    elif what == "lose connection":
        connection.cursor().execute("select pg_terminate_backend(pg_backend_pid())")
    else:
        translation.activate("de")
        timezone.activate("Asia/Tokyo")
        if what == "leave begin":
            connection.cursor().execute("begin")
        else:
            transaction.atomic().__enter__()
        if what != "leave reading":
            Note.objects.create(text="uncommitted")
    return describe_state()


class InThread(Job):
    what: str = "write"

    tries = 1

    def handle(self, ctx):
        return act(self.what)


class InChild(InThread):
    process = True


class OnLoop(InThread):
    async def handle(self, ctx):
        return await sync_to_async(act)(self.what)


class EndConnections(Job):
    async def handle(self, ctx):
        return await ctx.db.fetchval(
            "select count(pg_terminate_backend(pid, 5000)) from pg_stat_activity "
            "where application_name = 'lab' and datname = current_database()"
        )


class Mail(Job):
    body: str = ""

    def handle(self, ctx):
        Note.objects.create(text=f"mail {self.body}")


class DispatchAndRollBack(Job):
    def handle(self, ctx):
        with transaction.atomic():
            ctx.dispatch(Mail(body="kept"))
            with transaction.atomic():
                dispatch(Mail())
                ctx.dispatch(Mail())
                ctx.dispatch_if(True, Mail())
                ctx.dispatch_many([Mail()])
                ctx.wait(ctx.dispatch, Mail())
                transaction.set_rollback(True)


class Charge(Job):
    trouble: str = ""

    backoff = 0

    def handle(self, ctx):
        trouble = self.trouble if ctx.attempt == 1 else ""
        with completing(ctx):
            Note.objects.create(text="charged")
            ctx.dispatch(Mail(body="receipt"))
            ctx.set_result("paid")
            if trouble == "before":
                raise ValueError("before the commit")
            if trouble == "taken":
                ctx.db.execute(
                    "update postbox.live set started_at = started_at + '1 s' where id = $1", ctx.id
                )
        if trouble == "after":
            raise ValueError("after the commit")


class ChargeInChild(Charge):
    process = True


class ChargeOnLoop(Job):
    async def handle(self, ctx):
        await sync_to_async(self.charge)(ctx)
        raise ValueError("after the commit")

    def charge(self, ctx):
        with completing(ctx):
            Note.objects.create(text="charged")
