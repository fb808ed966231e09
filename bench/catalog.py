#!/usr/bin/env python3
"""Measures the catalog on an embedded ledger, and exits with 1 if a figure misses its target.

reads: at 200 and at 100,000 products, an import, cached reads against `sold_out` refusals, searches and sale views.
bulk:  an export of 1,000,000 orders, and a steady rush at half of peak rate during an export, an import and a reindex.

Needs: apt-get install wrk
"""

import argparse
import csv
import io
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crowd import BUYERS_PER_SECOND, result, start_crowd, tokens_file
from features import fill
from servers import ADMIN_KEY, TOKEN_SECRET, Doorbuster

BRANDS = ["小米", "华为", "Apple", "Anker", "索尼", "Nike", "美的", "Lenovo"]
KINDS = ["充电宝", "iPhone 12", "蓝牙耳机", "running shoes", "电饭煲", "laptop", "数据线", "机械键盘", "USB-C charger"]
COLOURS = ["黑色", "白色", "red", "blue", "远峰蓝", "silver"]
PHRASES = ["快速充电，轻薄便携", "全国联保，七天无理由退货", "Ships within a day", "Two-year warranty", "限时特惠"]
# Common and rare words, words that are only in descriptions, and common words that never meet.
QUERIES = [
    "充电宝",
    "宝",
    "iphone12",
    "ｉＰｈｏｎｅ",
    "小米充电宝",
    "warranty",
    "nike shoes red",
    "电饭煲 laptop",
    "电视",
]
LARGE, ORDERS, CONNECTIONS, SECONDS, ROUNDS = 100_000, 1_000_000, 256, 1, 3
RUSH_SECONDS = 8

misses: list[str] = []


def report(name: str, value: float, unit: str, is_met: bool = True) -> None:
    print(f"{name:58}{value:12,.2f} {unit}{'' if is_met else '  MISSED'}", flush=True)
    if not is_met:
        misses.append(name)


def products_file(count: int) -> bytes:
    dice, out = random.Random(0), io.StringIO()
    rows = csv.writer(out)
    rows.writerow(["sku", "name", "title", "description", "category", "price", "currency"])
    for number in range(count):
        kind = dice.choice(KINDS)
        name = f"{dice.choice(BRANDS)} {kind} {dice.choice(COLOURS)} M{dice.randrange(10_000)}"
        title, *description = dice.sample(PHRASES, 3)
        rows.writerow([f"T{number:04}", name, title, "。".join(description), kind, dice.randrange(10**6) / 100, "CNY"])
    return out.getvalue().encode()


def run(server: Doorbuster, *words: object) -> str:
    command = [str(server.command[0]), *map(str, words), "--url", server.url]
    secrets = {"DOORBUSTER_ADMIN_KEY": ADMIN_KEY, "DOORBUSTER_TOKEN_SECRET": TOKEN_SECRET}
    return subprocess.run(command, env=os.environ | secrets, check=True, capture_output=True, text=True).stdout


def seconds_of(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def until_found(server: Doorbuster, sku: str) -> None:
    while not server.call("GET", f"/v1/products?q={sku}")[1].get("data"):
        time.sleep(0.02)


def import_products(server: Doorbuster, file: Path, count: int) -> None:
    """Until the last product can be searched for."""
    assert json.loads(run(server, "import", "products", file, "--json"))["unchanged"] == 0
    until_found(server, f"T{count - 1:04}")


def read(server: Doorbuster, paths: list[str], connections: int, seconds: int = SECONDS) -> dict[str, float]:
    file = server.dir / "paths"
    file.write_text("".join(f"{path}\n" for path in paths))
    done = result(start_crowd(server.url, file, connections, seconds, script="paths.lua"))
    assert not done["refused"] and not done["broken"], f"not a clean run: {done}"
    return done


def reads(binary: Path, count: int) -> None:
    """The server has one core, and wrk the other."""
    os.sched_setaffinity(0, {1})
    with Doorbuster(binary, core=0) as server:
        server.create_sale("gone", 0)
        bare_views = read(server, ["/v1/sales/gone"], CONNECTIONS)["per_s"]
        file = server.dir / "products.csv"
        file.write_bytes(products_file(count))
        took = seconds_of(import_products, server, file, count)
        report(f"{count:,} products: import, until searchable", took, "s", took < 10)

        searches = [f"/v1/products?q={quote(query)}" for query in QUERIES]
        searches += [f"{path}&category={quote(KINDS[0])}" for path in searches]
        searches += [f"/v1/products?q={brand}+m{model}" for brand in ("anker", "nike") for model in range(10)]
        p99 = read(server, searches, 2, 3)["p99_ms"]
        report(f"{count:,} products: search p99, pages of 100", p99, "ms", p99 < 20)

        cursor: str | None = ""
        while cursor is not None:  # fills the cache
            cursor = server.call("GET", f"/v1/products?limit=1000&cursor={cursor}")[1]["next_cursor"]
        paths = [f"/v1/products/T{number:04}" for number in random.sample(range(count), count)]
        tokens, rates = tokens_file(0, BUYERS_PER_SECOND * SECONDS), []
        for _ in range(ROUNDS):
            refusals = result(start_crowd(f"{server.url}/v1/sales/gone/orders", tokens, CONNECTIONS, SECONDS))
            assert refusals["refused"] == refusals["requests"], f"not a clean run: {refusals}"
            rates.append((read(server, paths, CONNECTIONS)["per_s"], refusals["per_s"]))
        ratio = statistics.median(ours / theirs for ours, theirs in rates)
        report(f"{count:,} products: cached reads", statistics.median(ours for ours, _ in rates), "a second")
        report(f"{count:,} products: against the sold-out rate", ratio, "x", ratio >= 0.7)
        views = read(server, ["/v1/sales/gone"], CONNECTIONS)["per_s"]
        report(f"{count:,} products: sale views, against no catalog", views / bare_views, "x")
        report(f"{count:,} products: peak memory", server.memory_mb(), "MB")

        server.kill()
        report(f"{count:,} products: restart, until ready", seconds_of(server.start), "s")
        report(f"{count:,} products: from then until searchable", seconds_of(until_found, server, "T0001"), "s")


def rush(server: Doorbuster, *shape: object) -> dict[str, Any]:
    """Every buyer wins. On a schedule, latency counts from the planned arrival."""
    crowd = ("--retry", 0, "--walk-away", 100, "--json", *shape)
    played: dict[str, Any] = json.loads(run(server, "rehearse", "--sale", "sale", *crowd))
    return played


def bulk(binary: Path) -> None:
    """The server, the crowd and the commands share the machine."""
    with Doorbuster(binary) as server:
        fill(server, ORDERS)
        server.kill()
        server.start()
        export = ("export", "orders", server.dir / "orders.csv", "--sale", "sale")
        report("export of 1,000,000 orders", seconds_of(run, server, *export), "s")
        report("  the server's peak memory", server.memory_mb(), "MB", server.memory_mb() < 100)
        assert (server.dir / "orders.csv").read_bytes().count(b"\n") == ORDERS + 1

        peak = rush(server, "--buyers", 150_000)["requests_per_second"]
        report("peak rate of orders", peak, "a second")
        file = server.dir / "products.csv"
        file.write_bytes(products_file(LARGE))
        chores: dict[str, Callable[[], object]] = {
            "nothing": lambda: time.sleep(1),
            "an export": lambda: run(server, *export),
            "an import": lambda: import_products(server, file, LARGE),
            "a reindex": lambda: run(server, "reindex"),
        }
        with ThreadPoolExecutor() as pool:
            for name, chore in chores.items():
                seconds = 2 if name == "nothing" else RUSH_SECONDS
                shape = ("--buyers", peak // 2 * seconds, "--seconds", seconds, "--curve", "steady")
                playing = pool.submit(rush, server, *shape)
                time.sleep(0.2)
                took = seconds_of(chore)
                p99 = playing.result()["latency_ms"]["orders"]["p99"]
                report(f"p99 at half of that for {seconds} s, during {name} ({took:.1f} s)", p99, "ms", p99 < 100)


def main() -> int:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    cli.add_argument("work", choices=["reads", "bulk"])
    options = cli.parse_args()
    if options.work == "bulk":
        bulk(options.binary)
    else:
        for count in (200, LARGE):
            reads(options.binary, count)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
