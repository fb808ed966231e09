#!/usr/bin/env python3
"""Times a rush's events to a local receiver, with a `kill -9` half way, and counts those that never came.

With --dead, the receiver hangs up on every request instead, and the figures are what that costs the node.

Needs: apt-get install wrk
"""

import argparse
import asyncio
import re
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from crowd import result, start_crowd, tokens_file
from servers import Doorbuster

SECONDS_MAX = 600
LENGTH = re.compile(rb"content-length: (\d+)")
ORDER = re.compile(rb'"data":\{"id":"(\d+)"')


class Receiver:
    """Only as much HTTP as a delivery needs, so that the figure is the sender's."""

    def __init__(self, is_dead: bool) -> None:
        self.is_dead = is_dead
        self.requests = 0
        self.orders: set[str] = set()
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                body = await reader.readexactly(int(LENGTH.findall(await reader.readuntil(b"\r\n\r\n"))[0]))
                self.requests += 1
                if self.is_dead:
                    break
                self.orders.add(ORDER.findall(body)[0].decode())
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass  # the node was killed
        writer.close()


def until(done: Callable[[], bool]) -> None:
    began = time.monotonic()
    while not done():
        assert time.monotonic() - began < SECONDS_MAX, "it did not finish"
        time.sleep(0.05)


def rush(node: Doorbuster, tokens: Path, orders: int) -> None:
    began = time.monotonic()
    wrk = start_crowd(f"{node.url}/v1/sales/rush/orders", tokens, 512, SECONDS_MAX)
    try:
        until(lambda: node.counts("rush")["held"] == orders)
    finally:
        wrk.send_signal(signal.SIGINT)
    print(f"{orders} orders were placed at {orders / (time.monotonic() - began):.0f}/s")
    assert not result(wrk)["broken"], "not a clean run"


def order_ids(node: Doorbuster) -> set[str]:
    ids: set[str] = set()
    cursor = ""
    while cursor is not None:
        page = node.call("GET", f"/v1/admin/sales/rush/orders?limit=1000&cursor={cursor}")[1]
        ids.update(order["id"] for order in page["data"])
        cursor = page["next_cursor"]
    return ids


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    cli.add_argument("--events", type=int, default=100_000)
    cli.add_argument("--dead", action="store_true")
    args = cli.parse_args()
    tokens = tokens_file(0, args.events + 1)  # wrk builds one request that it never sends
    receiver = Receiver(args.dead)

    with Doorbuster(args.binary) as node:
        node.create_sale("rush", args.events, hold_seconds=86_400)
        webhook = "/v1/admin/webhooks/" + node.call("POST", "/v1/admin/webhooks", {"url": receiver.url})[1]["id"]
        began = time.monotonic()
        rush(node, tokens, args.events)
        if args.dead:
            rows = len(node.call("GET", f"{webhook}/deliveries?limit=1000")[1]["data"])
            print(f"{receiver.requests} requests and {rows} rows in the log", end="; ")
            print(f"{node.call('GET', webhook)[1]['lag']} events wait; the node peaked at {node.memory_mb():.0f} MB")
            return

        until(lambda: len(receiver.orders) >= args.events // 2)
        node.kill()
        before_kill = len(receiver.orders)
        assert before_kill < args.events, "the kill came too late to prove anything"
        node.start()
        until(lambda: len(receiver.orders) >= args.events)
        seconds = time.monotonic() - began
        missing = len(order_ids(node) - receiver.orders)
        print(f"{args.events} events in {seconds:.1f} s from the first order, {args.events / seconds:.0f}/s", end="; ")
        print(f"killed after {before_kill}; {missing} missing, {receiver.requests - args.events} repeated")
        assert not missing


if __name__ == "__main__":
    main()
