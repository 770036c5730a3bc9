"""A TCP proxy on loopback in front of the test database, which can stall and cut connections."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit


class Proxy:
    def __init__(self, database_url):
        self.target = urlsplit(database_url)
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.lose_reply_to = None
        """Bytes of a request: the next that holds them is run, and then its connection is cut."""
        self.stall_after = None
        """The same, but its connection goes silent for good."""
        self._writers = set()

    @asynccontextmanager
    async def running(self):
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        user = self.target.netloc.rpartition("@")[0] or parse_qs(self.target.query)["user"][0]
        port = server.sockets[0].getsockname()[1]
        self.url = f"postgresql://{user}@127.0.0.1:{port}{self.target.path}?sslmode=disable"
        try:
            yield self
        finally:
            server.close()
            self.flowing.set()
            self.cut()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _connect(self):
        query = {key: values[0] for key, values in parse_qs(self.target.query).items()}
        if "host" in query:
            return await asyncio.open_unix_connection(
                f"{query['host']}/.s.PGSQL.{query.get('port', 5432)}"
            )
        return await asyncio.open_connection(self.target.hostname, self.target.port)

    async def _serve(self, from_client, to_client):
        fate = []

        def spot(data):
            for name in ("lose_reply_to", "stall_after"):
                if getattr(self, name) and getattr(self, name) in data:
                    setattr(self, name, None)
                    fate.append(name)

        async def pump(reader, writer, is_request):
            with suppress(OSError, RuntimeError):
                while data := await reader.read(2**16):
                    await self.flowing.wait()
                    if is_request:
                        spot(data)
                    elif fate == ["lose_reply_to"]:
                        break
                    elif fate:
                        continue
                    writer.write(data)
                    await writer.drain()
            await self.flowing.wait()
            to_client.transport.abort()
            to_server.transport.abort()

        try:
            from_server, to_server = await self._connect()
        except OSError:
            return to_client.transport.abort()
        self._writers |= {to_client, to_server}
        await asyncio.gather(
            pump(from_client, to_server, True), pump(from_server, to_client, False)
        )
        self._writers -= {to_client, to_server}
        return None
