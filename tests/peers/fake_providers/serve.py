"""Stateful fakes of the payment providers on one loopback port, until standard input closes.

The first line of output has the port and the keys. A test plays the buyer, and gets notifications to deliver, through
POST /control. The fakes themselves connect to nothing.
"""

import json
import sys
import threading
import traceback
from dataclasses import asdict, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fake_alipay
import fake_stripe
import fake_wechat

from accounts import MERCHANT, PROVIDER, Accounts, Json, Reply, Request, bare

FAKES = {"stripe": fake_stripe, "alipay": fake_alipay, "wechat": fake_wechat}
ACCOUNTS = Accounts()
LOCK = threading.Lock()
FAULTS: list[str] = []


def control(order: Json) -> Json:
    way = order.get("way", {})
    fake, name = FAKES.get(way.get("method", "").split("_")[0], fake_stripe), way.get("reference")
    match order["do"]:
        case "pay":
            fake.arrive(ACCOUNTS, way)
            if ACCOUNTS.trades[name].state == "open":
                ACCOUNTS.trades[name].state = order["state"]
        case "notice":
            trade = replace(ACCOUNTS.trades[name], **order["changes"])
            return dict(fake.notice(ACCOUNTS, name, trade, order["now"], order["is_foreign"]))
        case "fail_refund":
            ACCOUNTS.refunds[order["refund"]].state = "failed"
            return dict(fake.notice(ACCOUNTS, order["refund"], None, order["now"], False))
        case "mood":
            ACCOUNTS.mood = order["mood"]
    return asdict(ACCOUNTS) | {"faults": FAULTS}


def answer(request: Request) -> Reply:
    if request.path == "/control":
        return 200, {}, json.dumps(control(json.loads(request.body)))
    if ACCOUNTS.mood == "down":
        return 503, {}, "<html>down</html>"
    # As behind a proxy that takes off a path of its own.
    request = replace(request, path=request.path.removeprefix("/proxy"))
    fake = {"/v1": fake_stripe, "/v3": fake_wechat}.get(request.path[:3], fake_alipay)
    reply: Reply = fake.serve(ACCOUNTS, request)
    return reply


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        with LOCK:
            try:
                status, headers, text = answer(Request(self.command, self.path, self.headers, body))
            except Exception:
                FAULTS.append(traceback.format_exc())
                status, headers, text = 400, {}, FAULTS[-1]
        self.send_response_only(status)
        for name, value in (headers | {"content-length": str(len(text.encode())), "connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    keys = {
        "pkcs8": MERCHANT.pkcs8,
        "pkcs1": MERCHANT.pkcs1,
        "bare_pkcs1": bare(MERCHANT.pkcs1),
        "own_public": MERCHANT.public_pem,
        "other_private": PROVIDER.pkcs8,
    }
    flags = fake_stripe.FLAGS | fake_alipay.FLAGS | fake_wechat.FLAGS
    print(json.dumps({"port": server.server_port, "flags": flags, "keys": keys}))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
