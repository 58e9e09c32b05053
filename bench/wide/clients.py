"""Many clients at once, each on a connection of its own with one frame in flight."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

import grpc
from load.node import Node
from offramp_cli import OfframpError
from serving import callers

from . import inputs, meters, protocols
from .protocols import Request
from .table import Cost, Table

FRAMES, WIDTH = 1000, 160
RETRY_SECONDS = 0.25
MOST_FEEDS = 256
# False if the node's queue was full.
Send = Callable[[], Awaitable[bool]]


@asynccontextmanager
async def over_http(node: Node, request: Request) -> AsyncIterator[Send]:
    reader, writer = await asyncio.open_connection(*node.address)

    async def send() -> bool:
        writer.write(request.data)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
        if head.split()[1] not in (b"200", b"429"):
            raise OfframpError(body.decode())
        return head.split()[1] == b"200"

    yield send
    writer.close()


@asynccontextmanager
async def over_grpc(node: Node, request: Request) -> AsyncIterator[Send]:
    async with grpc.aio.insecure_channel(protocols.grpc_target(node), protocols.GRPC_OPTIONS) as channel:
        await channel.channel_ready()

        async def send() -> bool:
            try:
                await channel.unary_unary(request.method)(request.data)
            except grpc.aio.AioRpcError as error:
                if error.code() not in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNAVAILABLE):
                    raise
                return False
            return True

        yield send


async def deliver(send: Send, frames: int) -> None:
    for _ in range(frames):
        while not await send():
            await asyncio.sleep(RETRY_SECONDS)


async def deliver_all(senders: list[Send]) -> int:
    await asyncio.gather(*(deliver(send, FRAMES // len(senders)) for send in senders))
    return FRAMES


def crowd(protocol: str, count: int) -> Cost:
    request = protocols.FOR_FILES[protocol](inputs.image(WIDTH).read_bytes(), None)
    connect, stack = over_grpc if request.method else over_http, AsyncExitStack()
    with meters.fresh_node() as node, asyncio.Runner() as runner:
        senders = [runner.run(stack.enter_async_context(connect(node, request))) for _ in range(count)]
        try:
            return meters.spent(node, lambda: runner.run(deliver_all(senders)))
        finally:
            runner.run(stack.aclose())


def beside(route: str, count: int) -> Cost:
    """One client sends frames, while others have asked for `route` and stay connected."""
    request = protocols.http(inputs.image(WIDTH).read_bytes())
    with meters.fresh_node() as node, protocols.caller(node, request) as call, ExitStack() as stack:
        for _ in range(count):
            peer = stack.enter_context(callers.connect(node.address))
            peer.sendall(f"GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            if not callers.receive(peer).startswith(b"HTTP/1.1 200"):
                raise OfframpError(f"the node refused {route}")
        return meters.each_call(node, call)


TABLES = [
    Table(
        "Clients",
        "ms a frame",
        (1, 10, 100, 1000),
        "{:,}".format,
        {name: partial(crowd, name) for name in ("HTTP", "gRPC", "DeepStack", "KServe, gRPC")}
        | {"HTTP, all idle but one": partial(beside, "/healthz")},
    ),
    Table(
        "Feeds of results",
        "ms a frame",
        (2, 25, MOST_FEEDS),
        str,
        {
            "Each gets every result": partial(beside, "/v1/events"),
            "Each waits for another source": partial(beside, "/v1/events?source=attic"),
        },
        job=float,
    ),
]
