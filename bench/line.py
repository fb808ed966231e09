#!/usr/bin/env python3
"""Fills a waiting room, draws it, and times checking one's place beside being told `sold_out`.

The server has core 0 and wrk has core 1. The two kinds of request take turns, and the ratio is the median.
Needs: apt-get install wrk
"""

import argparse
import os
import signal
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crowd import BUYERS_PER_SECOND, result, start_crowd, tokens_file
from servers import Doorbuster, Postgres

CONNECTIONS = 512
STOCK = 1000
SECONDS = 2


def line(server: Doorbuster) -> Any:
    return server.call("GET", "/v1/admin/sales/room")[1]["line"]


def fill(server: Doorbuster, tokens: Path, entries: int) -> None:
    server.create_sale("room", STOCK, starts_at="2999-01-01T00:00:00Z", rules={"line": {"kind": "waiting_room"}})
    began = time.perf_counter()
    wrk = start_crowd(f"{server.url}/v1/sales/room/line", tokens, CONNECTIONS, 300)
    while line(server)["entries"] < entries and wrk.poll() is None:
        time.sleep(0.05)
    took = time.perf_counter() - began
    wrk.send_signal(signal.SIGINT)
    assert not result(wrk)["refused"] and line(server)["entries"] == entries, "the line did not fill"
    print(f"{entries} joined in {took:.1f} s: {entries / took:.0f} a second")


def draw(server: Doorbuster) -> float:
    began = time.perf_counter()
    assert server.call("PATCH", "/v1/admin/sales/room", {"starts_at": None})[0] == 200
    while line(server)["turns"] < STOCK:
        time.sleep(0.01)
    return time.perf_counter() - began


def rate(server: Doorbuster, method: str, path: str, tokens: Path) -> float:
    os.environ["CROWD_METHOD"] = method
    polls = server.metric("doorbuster_ledger_polls_total")
    run = result(start_crowd(server.url + path, tokens, CONNECTIONS, SECONDS))
    polls = server.metric("doorbuster_ledger_polls_total") - polls
    assert not run["broken"] and not run["spare"], f"not a clean run: {run}"
    assert run["refused"] == (0 if method == "GET" else run["requests"]), f"unexpected answers: {run}"
    print(f"{method:>4} {path:<24} {run['per_s']:7.0f}/s  p99 {run['p99_ms']:5.1f} ms  {polls:.0f} polls of the ledger")
    return run["per_s"]


def main() -> int:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    cli.add_argument("--entries", type=int, default=1_000_000)
    cli.add_argument("--postgres", action="store_true", help="use a PostgreSQL ledger, on the same core")
    args = cli.parse_args()
    if args.entries < BUYERS_PER_SECOND * SECONDS:
        cli.error(f"--entries must be at least {BUYERS_PER_SECOND * SECONDS}, since nobody checks twice in a round")

    tokens = tokens_file(0, args.entries + 1)  # wrk asks for one request that it does not send
    os.sched_setaffinity(0, {1})
    with ExitStack() as servers:
        flags = ["--ledger", servers.enter_context(Postgres(core=0)).url] if args.postgres else []
        server = servers.enter_context(Doorbuster(args.binary, *flags, core=0))
        server.create_sale("gone", 0)
        fill(server, tokens, args.entries)
        seconds = draw(server)
        print(f"drawn, and {STOCK} turns given, in {seconds:.2f} s")
        ratios = [
            rate(server, "GET", "/v1/sales/room/line", tokens) / rate(server, "POST", "/v1/sales/gone/orders", tokens)
            for _ in range(5)
        ]
        print(f"the server's memory peaked at {server.memory_mb():.0f} MB")
    ratio = statistics.median(ratios)
    print(f"place checks: {ratio:.2f}x the sold-out rate (rounds {min(ratios):.2f} to {max(ratios):.2f})")
    return int(seconds >= 5 or ratio < 0.7)


if __name__ == "__main__":
    sys.exit(main())
