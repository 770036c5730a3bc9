from postbox import Job


class Note(Job):
    text: str = ""

    async def handle(self, ctx):
        ctx.deps.append(self.text)
        return self.text or None


class Script(Job):
    """Does the next thing on the list that it has as deps."""

    tries = 3
    backoff = (30, 120, 600)

    async def handle(self, ctx):
        step = ctx.deps.pop(0)
        if isinstance(step, BaseException):
            raise step

    async def failed(self, ctx, error):
        ctx.deps.append(f"hook: {error}")
