#!/usr/bin/env python3
"""Measures logged payment reports, sign-ins, and how soon a revoked key or a sign-out holds on another node.

Needs: apt-get install wrk postgresql
"""

import argparse
import json
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crowd import result, start_crowd, tokens_file
from servers import ADMIN_KEY, Doorbuster, Postgres

ORDERS = 100_000
ROUNDS = 30


def listed(server: Doorbuster, path: str) -> list[dict[str, object]]:
    rows, cursor = [], ""
    while cursor is not None:
        page = server.call("GET", f"{path}?limit=1000&cursor={cursor}")[1]
        rows += page["data"]
        cursor = page["next_cursor"]
    return rows


def until_all(server: Doorbuster, count: str, lines: Path, *more: str) -> float:
    """Sends every line of the file, and gives the seconds until the sale's count shows them all."""
    began = time.perf_counter()
    wrk = start_crowd(f"{server.url}/v1/sales/sale/orders", lines, 256, 30, *more)
    while server.counts("sale")[count] < ORDERS:
        assert wrk.poll() is None, f"too few units are {count}"
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    time.sleep(0.5)  # the last answers are still on their way
    wrk.send_signal(signal.SIGINT)
    assert not result(wrk)["refused"]
    return seconds


def payments_per_second(server: Doorbuster) -> float:
    server.create_sale("sale", ORDERS)
    until_all(server, "held", tokens_file(0, ORDERS + 1))
    orders, paths = listed(server, "/v1/admin/sales/sale/orders"), server.dir / "paths"
    # wrk builds one request that it never sends.
    paths.write_text("".join(f"/v1/admin/orders/{order['id']}/payments\n" for order in orders[:1] + orders))
    report = json.dumps({"reference": "r", "amount": 449900, "currency": "CNY"})
    seconds = until_all(server, "sold", paths, ADMIN_KEY, report)
    assert sum(entry["status"] == 200 for entry in listed(server, "/v1/admin/log")) == ORDERS, "entries are missing"
    return ORDERS / seconds


def sign_in(server: Doorbuster, number: int) -> str:
    status, answer = server.call("POST", "/v1/accounts/sign-in", credentials(number), bearer="")
    assert status == 200, answer
    return str(answer["token"])


def credentials(number: int) -> dict[str, str]:
    return {"email": f"buyer{number % ROUNDS}@example.com", "password": "correct horse battery"}


def slowest_ms(other: Doorbuster, path: str, issue: Callable[[int], str], end: Callable[[int, str], object]) -> float:
    """From asking one node to end a credential until the other refuses it."""
    took = []
    for number in range(ROUNDS):
        credential = issue(number)
        while other.call("GET", path, bearer=credential)[0] != 200:
            time.sleep(0.005)
        began = time.perf_counter()
        end(number, credential)
        while other.call("GET", path, bearer=credential)[0] != 401:
            assert time.perf_counter() < began + 10, "it is still valid"
            time.sleep(0.005)
        took.append(time.perf_counter() - began)
    return max(took) * 1000


def measure_two_nodes(one: Doorbuster, other: Doorbuster) -> None:
    for number in range(ROUNDS):
        one.call("POST", "/v1/admin/accounts", credentials(number))
    began = time.perf_counter()
    with ThreadPoolExecutor(8) as clients:
        tokens = list(clients.map(lambda number: sign_in(one, number), range(10 * ROUNDS)))
    print(f"sign-ins a second: {len(tokens) / (time.perf_counter() - began):.0f}")
    revoked = slowest_ms(
        other,
        "/v1/admin/sales",
        lambda number: one.call("POST", "/v1/admin/keys", {"name": f"k{number}", "scope": "full"})[1]["key"],
        lambda number, _: one.call("POST", f"/v1/admin/keys/k{number}/revoke"),
    )
    signed_out = slowest_ms(
        other,
        "/v1/account",
        tokens.__getitem__,
        lambda _, token: one.call("POST", "/v1/account/sign-out", bearer=token),
    )
    print(f"slowest of {ROUNDS} on the other node: revoked key {revoked:.0f} ms, sign-out {signed_out:.0f} ms")


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    binary = cli.parse_args().binary
    with Doorbuster(binary) as server:
        print(f"logged payments a second, embedded: {payments_per_second(server):,.0f}")
    # One client polls with one token.
    with Postgres() as ledger, Doorbuster(binary, "--ledger", ledger.url, "--buyer-rate=0") as one:
        print(f"logged payments a second, PostgreSQL: {payments_per_second(one):,.0f}")
        with Doorbuster(binary, "--ledger", ledger.url, "--buyer-rate=0") as other:
            measure_two_nodes(one, other)


if __name__ == "__main__":
    main()
