#!/usr/bin/env python3
"""Throttles a PostgreSQL ledger to about 500 orders a second, and offers it far more than five times that.

Needs: apt-get install postgresql wrk
"""

import argparse
import sys
import time
from pathlib import Path

from crowd import result, start_crowd, tokens_file
from servers import Doorbuster, Postgres, token

THROTTLE = """
CREATE FUNCTION throttle() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_sleep(0.002 * (SELECT COUNT(*) FROM added)); RETURN NULL; END';
CREATE TRIGGER throttle AFTER INSERT ON orders REFERENCING NEW TABLE AS added EXECUTE FUNCTION throttle();
"""
SETTLING_SECONDS = 10
ORDERS = "doorbuster_orders_placed_total"
SHED = 'doorbuster_claims_total{outcome="busy"}'


def seconds_for(server: Doorbuster, path: str, expected: int, body: object, bearer: str | None = None) -> float:
    began = time.monotonic()
    status, answer = server.call("POST", path, body, bearer) if bearer else server.call("POST", path, body)
    assert status == expected, f"{path} gave {status} {answer}"
    return time.monotonic() - began


def main() -> int:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    cli.add_argument("--seconds", type=int, default=15)
    args = cli.parse_args()

    with Postgres() as database, Doorbuster(args.binary, "--ledger", database.url) as server:
        for sale in ("peak", "hot", "quiet"):
            server.create_sale(sale, 10_000_000)
        holds = [server.call("POST", "/v1/sales/hot/orders", bearer=token(f"holder {n}"))[1] for n in range(100)]
        database.sql(THROTTLE)
        peak = result(start_crowd(f"{server.url}/v1/sales/peak/orders", tokens_file(0, 900_000), 512, 8))["per_s"]

        tokens = tokens_file(1, 100_000 * (SETTLING_SECONDS + args.seconds + 6))
        wrk = start_crowd(f"{server.url}/v1/sales/hot/orders", tokens, 4000, SETTLING_SECONDS + args.seconds + 6)
        time.sleep(SETTLING_SECONDS)
        began, before = time.monotonic(), [server.metric(ORDERS), server.metric(SHED)]
        memory, payments, quiet = [], [], []
        while time.monotonic() - began < args.seconds:
            order = holds.pop()
            payment = {"reference": "r", "amount": order["amount"], "currency": "CNY"}
            payments.append(seconds_for(server, f"/v1/admin/orders/{order['id']}/payments", 200, payment))
            quiet.append(seconds_for(server, "/v1/sales/quiet/orders", 201, None, token(order["id"])))
            memory.append(server.memory_mb("VmRSS"))
        took = time.monotonic() - began
        useful, shed = (server.metric(ORDERS) - before[0]) / took, (server.metric(SHED) - before[1]) / took
        run = result(wrk)

    print(f"peak {peak:.0f} orders/s; offered {(useful + shed) / peak:.0f}x that, it placed {useful:.0f}/s", end=" ")
    print(f"({useful / peak:.0%}), and the median answer took {run['p50_ms']:.0f} ms")
    print(f"memory went from {memory[0]:.0f} to {memory[-1]:.0f} MB")
    print(f"the slowest payment took {max(payments):.2f} s, and the slowest order in another sale {max(quiet):.2f} s")
    return int(useful < 0.8 * peak)


if __name__ == "__main__":
    sys.exit(main())
