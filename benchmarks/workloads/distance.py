"""A proxy on loopback that puts the database about 1 ms away: distance.py LISTENER_FD SOCKET_PATH.

For each line on its standard input, it prints how many round trips it has carried.
"""

import asyncio
import socket
import sys
from collections import deque

import uvloop

DELAY = 0.001
round_trips = 0


class Side(asyncio.Protocol):
    other = None
    transport = None

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        if self.other and self.other.transport:
            self.other.transport.close()


class Server(Side):
    def data_received(self, data):
        self.other.was_answered = True
        self.other.transport.write(data)


class Client(Side):
    was_answered = True

    def connection_made(self, transport):
        super().connection_made(transport)
        self.delayed = deque()
        self.other = Server()
        self.other.other = self
        loop = asyncio.get_running_loop()
        self.opening = loop.create_task(
            loop.create_unix_connection(lambda: self.other, sys.argv[2])
        )

    def data_received(self, data):
        global round_trips
        round_trips += self.was_answered
        self.was_answered = False
        self.delayed.append(data)
        asyncio.get_running_loop().call_later(DELAY, self.pass_on)

    def pass_on(self):
        if not self.other.transport:
            asyncio.get_running_loop().call_later(DELAY, self.pass_on)
        elif not self.other.transport.is_closing():
            self.other.transport.write(self.delayed.popleft())


async def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    await asyncio.get_running_loop().create_server(Client, sock=listener)
    while await asyncio.to_thread(sys.stdin.readline):
        print(round_trips, flush=True)


uvloop.run(main())
