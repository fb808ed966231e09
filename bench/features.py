#!/usr/bin/env python3
"""Times each everyday call and command alone, on an embedded ledger that holds a small sale and then a large one.

Needs: apt-get install wrk
"""

import argparse
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from crowd import result, start_crowd, tokens_file
from servers import ADMIN_KEY, Doorbuster, token

CALLS = 100


def median_ms(action: Callable[[int], object], times: int) -> float:
    took = []
    for number in range(times):
        began = time.perf_counter()
        action(number)
        took.append(time.perf_counter() - began)
    return statistics.median(took) * 1000


def fill(server: Doorbuster, orders: int) -> None:
    server.create_sale("sale", orders + 10 * CALLS)
    wrk = start_crowd(f"{server.url}/v1/sales/sale/orders", tokens_file(0, orders + 1), 256, 300)
    while server.counts("sale")["held"] < orders and wrk.poll() is None:
        time.sleep(0.1)
    wrk.send_signal(signal.SIGINT)
    assert not result(wrk)["refused"] and server.counts("sale")["held"] == orders, "the sale did not fill"
    time.sleep(3)  # the index is folded once the rush is over


def measure(binary: Path, orders: int) -> dict[str, float]:
    with Doorbuster(binary) as server:
        fill(server, orders)
        buyers, ids = [token(f"timed {number}") for number in range(CALLS)], []

        def call(method: str, path: str, bearer: str = ADMIN_KEY, body: object = None) -> dict[str, str]:
            status, answer = server.call(method, path, body, bearer, {"Idempotency-Key": "k"})
            assert status in (200, 201), f"{path} gave {status} {answer}"
            return dict(answer)

        def command(*words: object) -> None:
            subprocess.run(
                [binary, *map(str, words), "--data-dir", server.dir / "data"], check=True, capture_output=True
            )

        def restart(_: int) -> None:
            server.kill()
            server.start()

        payment = {"reference": "r", "amount": 449900, "currency": "CNY"}
        calls: dict[str, Callable[[int], object]] = {
            "health check": lambda _: call("GET", "/healthz"),
            "buy": lambda n: ids.append(call("POST", "/v1/sales/sale/orders", buyers[n])["id"]),
            "retry": lambda n: call("POST", "/v1/sales/sale/orders", buyers[n]),
            "my orders": lambda n: call("GET", "/v1/orders", buyers[n]),
            "pay": lambda n: call("POST", f"/v1/admin/orders/{ids[n]}/payments", body=payment),
            "refund": lambda n: call("POST", f"/v1/admin/orders/{ids[n]}/refunds", body={"reference": "r"}),
            "page of 100 orders": lambda _: call("GET", "/v1/admin/sales/sale/orders"),
        }
        commands: dict[str, Callable[[int], object]] = {
            "audit": lambda _: command("audit"),
            "backup": lambda _: command("backup", server.dir / "backup"),
            "restart after kill -9": restart,
        }
        timed = {name: median_ms(action, CALLS) for name, action in calls.items()}
        return timed | {name: median_ms(action, 1) for name, action in commands.items()}


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    binary = cli.parse_args().binary.resolve()
    small, large = measure(binary, 1000), measure(binary, 1_000_000)
    print(f"{'median ms, with orders:':24}{1000:>10,}{1_000_000:>12,}")
    for name in small:
        print(f"{name:24}{small[name]:10.2f}{large[name]:12.2f}")


if __name__ == "__main__":
    main()
