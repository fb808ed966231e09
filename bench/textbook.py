#!/usr/bin/env python3
"""Times Doorbuster beside the two textbook SQL methods, on one hot item, with 64 clients.

The textbook clients speak SQL directly; Doorbuster's speak HTTP and carry tokens. Every commit is synced.
Needs: apt-get install postgresql mariadb-server sysbench wrk
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from crowd import BUYERS_PER_SECOND, result, start_crowd, tokens_file
from servers import HERE, Doorbuster, MariaDb, Postgres

CLIENTS = 64
TABLES = """
DROP TABLE IF EXISTS textbook_stock, textbook_orders;
CREATE TABLE textbook_stock (item INT PRIMARY KEY, available INT NOT NULL, version INT NOT NULL);
CREATE TABLE textbook_orders (id SERIAL PRIMARY KEY, item INT, buyer VARCHAR(64), UNIQUE (item, buyer));
INSERT INTO textbook_stock VALUES (1, 10000000, 0);
"""


def textbook(database: Postgres | MariaDb, method: str, seconds: int) -> float:
    database.sql(TABLES)
    driver, user, name = (
        ("pgsql", "postgres", "postgres") if isinstance(database, Postgres) else ("mysql", "root", "test")
    )
    address = {"host": "127.0.0.1", "port": database.port, "user": user, "db": name}
    options = [f"--db-driver={driver}", *(f"--{driver}-{key}={value}" for key, value in address.items())]
    load = [f"--method={method}", f"--threads={CLIENTS}", f"--time={seconds}", "run"]
    subprocess.run(["sysbench", str(HERE / "textbook.lua"), *options, *load], check=True, stdout=subprocess.DEVNULL)
    orders = int(database.sql("SELECT COUNT(*) FROM textbook_orders"))
    assert orders + int(database.sql("SELECT available FROM textbook_stock")) == 10_000_000, "the textbook miscounted"
    return orders / seconds


def ours(server: Doorbuster, number: int, seconds: int) -> float:
    sale = f"round-{number}"
    server.create_sale(sale, 10_000_000)
    tokens = tokens_file(number, BUYERS_PER_SECOND * seconds)
    run = result(start_crowd(f"{server.url}/v1/sales/{sale}/orders", tokens, CLIENTS, seconds))
    assert not (run["refused"] or run["broken"] or run["spare"]), f"not a clean run: {run}"
    assert server.counts(sale)["held"] >= run["requests"], "an acknowledged order is missing"
    return run["per_s"]


def main() -> int:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument("binary", type=Path, help="a release build of doorbuster")
    cli.add_argument("--rounds", type=int, default=3)
    cli.add_argument("--seconds", type=int, default=3)
    cli.add_argument("--at-least", type=float, default=0, help="exit 1 below this ratio")
    args = cli.parse_args()

    medians = []
    for kind in (Postgres, MariaDb):
        with kind() as database, Doorbuster(args.binary, "--ledger", database.url) as server:
            ratios = []
            for number in range(args.rounds):
                lock, version = (textbook(database, method, args.seconds) for method in ("lock", "version"))
                mine = ours(server, number, args.seconds)
                print(f"FOR UPDATE {lock:6.0f}/s   version column {version:6.0f}/s   doorbuster {mine:6.0f}/s")
                ratios.append(mine / max(lock, version))
        medians.append(statistics.median(ratios))
        print(f"{kind.__name__}: {medians[-1]:.1f}x the better textbook method")
    return int(min(medians) < args.at_least)


if __name__ == "__main__":
    sys.exit(main())
