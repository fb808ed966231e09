"""WeChat Pay v3 in public-key mode. The wechatpayv3 package makes and checks every signature."""

import json
import re
import time
from base64 import b64encode
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from wechatpayv3.core import Core
from wechatpayv3.utils import rsa_sign, rsa_verify

from accounts import MERCHANT, PROVIDER, Accounts, Json, Reply, Request, Trade

MERCHANT_ID, SERIAL, KEY_ID, API_V3_KEY = "1900000001", "5157F09EFDC096DE", "PUB_KEY_ID_0119", "k" * 32
APP_ID, MOBILE_APP_ID = "wxweb", "wxmobile"
FLAGS = {
    "wechat-merchant-id": MERCHANT_ID,
    "wechat-app-id": APP_ID,
    "wechat-mobile-app-id": MOBILE_APP_ID,
    "wechat-serial": SERIAL,
    "wechat-private-key": MERCHANT.pkcs8,
    "wechat-api-v3-key": API_V3_KEY,
    "wechat-public-key": PROVIDER.public_pem,
    "wechat-public-key-id": KEY_ID,
}
STATES = {"open": "NOTPAY", "paid": "SUCCESS", "closed": "CLOSED"}
REFUND_STATES = {"pending": "PROCESSING", "succeeded": "SUCCESS", "failed": "CLOSED"}
# With a public key it fetches no certificates, and nothing here has it send.
SDK = Core(MERCHANT_ID, SERIAL, MERCHANT.pkcs8, API_V3_KEY, public_key=PROVIDER.public_pem, public_key_id=KEY_ID)


def serve(accounts: Accounts, request: Request) -> Reply:
    scheme, _, pairs = request.headers["authorization"].partition(" ")
    auth = dict(re.findall(r'(\w+)="([^"]*)"', pairs))
    assert scheme == "WECHATPAY2-SHA256-RSA2048" and request.headers["user-agent"]
    assert request.headers["wechatpay-serial"].startswith("PUB_KEY_ID_")
    start = f"{request.method}\n{request.path}\n{auth['timestamp']}"
    is_genuine = rsa_verify(start, auth["nonce_str"], request.body, auth["signature"], MERCHANT.public)
    if not is_genuine or (auth["mchid"], auth["serial_no"]) != (MERCHANT_ID, SERIAL):
        return 401, {}, json.dumps({"code": "SIGN_ERROR", "message": "签名错误"})
    status, answer = act(accounts, request)
    body = json.dumps(answer, ensure_ascii=False) if answer else ""
    return status, signed(body, int(time.time())), body


def act(accounts: Accounts, request: Request) -> tuple[int, Json]:
    url, body = urlsplit(request.path), json.loads(request.body or "{}")
    match request.method, url.path.split("/")[2:]:
        case "POST", ["pay", "transactions", kind]:
            return 200, create(accounts, kind, body)
        case _, ["pay", "transactions", "out-trade-no", name, *_] if name not in accounts.trades:
            return 404, {"code": "ORDER_NOT_EXIST", "message": "订单不存在"}
        case "GET", ["pay", "transactions", "out-trade-no", name]:
            assert url.query == f"mchid={MERCHANT_ID}"
            return 200, describe(name, accounts.trades[name])
        case "POST", ["pay", "transactions", "out-trade-no", name, "close"]:
            assert body == {"mchid": MERCHANT_ID}
            if accounts.trades[name].state == "paid":
                return 400, {"code": "ORDERPAID", "message": "订单已支付"}
            accounts.trades[name].state = "closed"
            return 204, {}
        case "POST", ["refund", "domestic", "refunds"]:
            if accounts.mood == "refuse_refunds":
                return 403, {"code": "NOT_ENOUGH", "message": "余额不足"}
            assert body["amount"]["total"] == accounts.trades[body["out_trade_no"]].amount
            accounts.refund(body["out_refund_no"], body["out_trade_no"], body["amount"]["refund"], "pending")
            return (
                (500, {"code": "SYSTEM_ERROR"})
                if accounts.mood == "lose_refund_reply"
                else (200, {"status": "PROCESSING"})
            )
        case "GET", ["refund", "domestic", "refunds", name] if name in accounts.refunds:
            # Refunds finish later.
            refund = accounts.refunds[name]
            refund.state = "succeeded" if refund.state == "pending" else refund.state
            return 200, {"out_refund_no": name, "status": REFUND_STATES[refund.state]}
    return 404, {"code": "RESOURCE_NOT_EXISTS", "message": "退款单不存在"}


def create(accounts: Accounts, kind: str, order: Json) -> Json:
    name, amount = order["out_trade_no"], order["amount"]
    assert re.fullmatch(r"[\w*|-]{6,32}", name) and 0 < len(order["description"].encode()) <= 127
    assert (order["mchid"], order["appid"]) == (MERCHANT_ID, MOBILE_APP_ID if kind == "app" else APP_ID)
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\+08:00", order["time_expire"])
    assert kind != "h5" or order["scene_info"]["payer_client_ip"] == "127.0.0.1"
    assert kind != "jsapi" or order["payer"] == {"openid": "the-openid"}
    trade = Trade(amount["total"], amount["currency"], order["notify_url"], terms=order)
    assert accounts.trades.setdefault(name, trade).terms == order, "a repeated order has other parameters"
    ways = {"native": {"code_url": f"weixin://wxpay/{name}"}, "h5": {"h5_url": f"https://wx.example/pay?id={name}"}}
    return ways.get(kind, {"prepay_id": f"wx{name}"})


def arrive(accounts: Accounts, way: Json) -> None:
    name, given = way["reference"], way.get("parameters", {})
    match way["method"]:
        case "wechat_native":
            assert way["qr_code"] == f"weixin://wxpay/{name}" and "<svg" in way["qr_svg"]
        case "wechat_h5":
            assert way["redirect_url"].startswith(f"https://wx.example/pay?id={name}&redirect_url=https%3A")
        case "wechat_app":
            assert (given["partnerId"], given["prepayId"]) == (MERCHANT_ID, f"wx{name}")
            assert given["sign"] == SDK.sign([MOBILE_APP_ID, given["timeStamp"], given["nonceStr"], f"wx{name}"])
        case _:
            assert (given["package"], given["signType"]) == (f"prepay_id=wx{name}", "RSA")
            assert given["paySign"] == SDK.sign([APP_ID, given["timeStamp"], given["nonceStr"], given["package"]])


def notice(accounts: Accounts, name: str, trade: Trade | None, now: int, is_foreign: bool) -> Json:
    kind = "TRANSACTION.SUCCESS" if trade else "REFUND.CLOSED"
    subject = describe(name, trade) if trade else {"mchid": MERCHANT_ID, "out_refund_no": name}
    plain = json.dumps(subject | ({"mchid": "1900000002"} if is_foreign else {}))
    sealed = AESGCM(API_V3_KEY.encode()).encrypt(b"twelve-bytes", plain.encode(), b"transaction")
    resource = {
        "algorithm": "AEAD_AES_256_GCM",
        "ciphertext": b64encode(sealed).decode(),
        "nonce": "twelve-bytes",
        "associated_data": "transaction",
    }
    body = json.dumps({"id": "1", "event_type": kind, "resource_type": "encrypt-resource", "resource": resource})
    headers = signed(body, now)
    assert SDK.decrypt_callback(headers, body) == plain
    url = (trade or accounts.trades[accounts.refunds[name].trade]).notify_url
    return {"url": url, "headers": headers, "body": body}


def describe(name: str, trade: Trade) -> Json:
    return {
        "appid": trade.terms["appid"],
        "mchid": MERCHANT_ID,
        "out_trade_no": name,
        "trade_state": STATES[trade.state],
        # A voucher of WeChat's own paid for part of it.
        "amount": {"total": trade.amount, "payer_total": trade.amount - 1, "currency": trade.currency},
    } | ({"transaction_id": f"t{name}"} if trade.state == "paid" else {})


def signed(body: str, now: int) -> dict[str, str]:
    return {
        "wechatpay-timestamp": str(now),
        "wechatpay-nonce": "nonce",
        "wechatpay-serial": KEY_ID,
        "wechatpay-signature": rsa_sign(PROVIDER.private, f"{now}\nnonce\n{body}\n"),
        "wechatpay-signature-type": "WECHATPAY2-SHA256-RSA2048",
    }
