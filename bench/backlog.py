#!/usr/bin/env python3
"""Queues a crowd in RabbitMQ with no worker running, then times the workers that turn it into orders on PostgreSQL.

Needs: apt-get install postgresql rabbitmq-server wrk
"""

import argparse
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from crowd import result, start_crowd, tokens_file
from servers import Doorbuster, Postgres, RabbitMq

SECONDS_MAX = 1800


def seconds_until(done: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not done():
        assert time.monotonic() - began < SECONDS_MAX, "it did not finish"
        time.sleep(0.2)
    return time.monotonic() - began


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    cli.add_argument("--claims", type=int, default=1_000_000)
    cli.add_argument("--workers", type=int, default=1)
    args = cli.parse_args()
    tokens = tokens_file(0, args.claims + 1)  # wrk builds one request that it never sends

    with ExitStack() as servers:
        database, broker = servers.enter_context(Postgres()), servers.enter_context(RabbitMq())
        flags = ["--ledger", database.url, "--amqp", broker.url, f"--backlog-max={2 * args.claims}"]
        flags.append(f"--claim-timeout-seconds={2 * SECONDS_MAX}")
        api = servers.enter_context(Doorbuster(args.binary, *flags, "--role=api"))
        api.create_sale("backlog", args.claims, hold_seconds=86_400)

        def answered(outcome: str) -> float:
            return api.metric(f'doorbuster_claims_total{{outcome="{outcome}"}}')

        wrk = start_crowd(f"{api.url}/v1/sales/backlog/orders", tokens, 512, SECONDS_MAX)
        servers.callback(wrk.kill)
        filling = seconds_until(lambda: answered("queued") + answered("won") >= args.claims)
        wrk.send_signal(signal.SIGINT)
        run = result(wrk)
        assert not (run["refused"] or run["broken"]), f"not a clean run: {run}"
        queued = answered("queued")
        print(f"queued {queued:.0f} claims in {filling:.1f} s, {queued / filling:.0f}/s", end="; ")
        print(f"{answered('won'):.0f} went round a slow broker; the api node peaked at {api.memory_mb():.0f} MB")

        workers = [servers.enter_context(Doorbuster(args.binary, *flags, "--role=worker")) for _ in range(args.workers)]
        draining = seconds_until(lambda: api.counts("backlog")["held"] == args.claims)
        peaks = ", ".join(f"{worker.memory_mb():.0f}" for worker in workers)
        print(f"drained in {draining:.1f} s, {queued / draining:.0f} orders/s; the workers peaked at {peaks} MB")
        subprocess.run([args.binary, "audit", "--ledger", database.url], check=True)


if __name__ == "__main__":
    main()
