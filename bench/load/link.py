"""A link to a node on loopback that can be slowed, cut and mended."""

import asyncio
import contextlib
import threading
import time
from typing import Self


def deliver(writer: asyncio.StreamWriter, data: bytes) -> None:
    if not writer.is_closing():
        writer.write(data)


class Link:
    """While `is_cut`, it takes connections and bytes and passes on nothing, as a dead radio would."""

    def __init__(self, address: tuple[str, int], round_trip_ms: float = 0) -> None:
        self.address, self.round_trip_ms = address, round_trip_ms
        self.is_cut = False
        self.started = threading.Event()
        self.thread = threading.Thread(target=asyncio.run, args=[self.serve()])

    def __enter__(self) -> Self:
        self.thread.start()
        self.started.wait()
        return self

    def __exit__(self, *_: object) -> None:
        self.loop.call_soon_threadsafe(self.stopping.set)
        self.thread.join()

    async def serve(self) -> None:
        self.loop, self.stopping = asyncio.get_running_loop(), asyncio.Event()
        async with await asyncio.start_server(self.connect, "127.0.0.1", 0) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            self.started.set()
            await self.stopping.wait()

    async def connect(self, near: asyncio.StreamReader, back: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(back):
            far, onward = await asyncio.open_connection(*self.address)
            with contextlib.closing(onward):
                await asyncio.gather(self.carry(near, onward), self.carry(far, back))

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        due, has_gap = 0.0, False
        while data := await reader.read(1 << 20):
            has_gap |= self.is_cut
            if not has_gap:
                due = max(due + 1e-6, time.monotonic() + self.round_trip_ms / 2e3)
                self.loop.call_at(due, deliver, writer, data)
        await asyncio.sleep(due - time.monotonic())
        writer.close()
