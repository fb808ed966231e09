"""Alipay. Its own SDK names the parameters, and makes and checks every signature."""

import json
import re
from decimal import Decimal
from importlib import import_module
from urllib.parse import parse_qsl, urlencode, urlsplit

from alipay.aop.api.util.SignatureUtils import get_sign_content, sign_with_rsa2, verify_with_rsa
from rsa import VerificationError

from accounts import MERCHANT, PROVIDER, Accounts, Json, Reply, Request, Trade, bare

APP_ID, SELLER_ID = "2021000000000001", "2088000000000001"
FLAGS = {
    "alipay-app-id": APP_ID,
    "alipay-seller-id": SELLER_ID,
    "alipay-private-key": bare(MERCHANT.pkcs8),
    "alipay-public-key": bare(PROVIDER.public_pem),
}
STATUSES = {"open": "WAIT_BUYER_PAY", "paid": "TRADE_SUCCESS", "closed": "TRADE_CLOSED"}
PRODUCTS = {
    "alipay_desktop": ("alipay.trade.page.pay", "FAST_INSTANT_TRADE_PAY"),
    "alipay_mobile": ("alipay.trade.wap.pay", "QUICK_WAP_WAY"),
    "alipay_app": ("alipay.trade.app.pay", "QUICK_MSECURITY_PAY"),
}


def serve(accounts: Accounts, request: Request) -> Reply:
    query = urlsplit(request.path).query
    assert "charset=utf-8" in query
    fields = dict(parse_qsl(query) + parse_qsl(request.body))
    try:
        answer = act(accounts, fields["method"], content_of(fields))
    except VerificationError:
        answer = {"code": "40002", "sub_code": "isv.invalid-signature", "sub_msg": "验签出错"}
    # Spaces and escapes that another writer would not repeat: the signature is over this very text.
    text = json.dumps(answer, ensure_ascii=False).replace("/", "\\/")
    return 200, {}, f'{{"{fields["method"].replace(".", "_")}_response":{text},"sign":"{sign(text)}"}}'


def act(accounts: Accounts, method: str, content: Json) -> Json:
    name, refund = content["out_trade_no"], content.get("out_request_no", "")
    if (trade := accounts.trades.get(name)) is None:
        return failure("ACQ.TRADE_NOT_EXIST")
    success = {"code": "10000", "msg": "Success", "out_trade_no": name, "store_name": "a/b 商店"}
    match method:
        case "alipay.trade.query":
            return success | describe(name, trade)
        case "alipay.trade.close" if trade.state == "open":
            trade.state = "closed"
            return success
        case "alipay.trade.refund" if accounts.mood == "refuse_refunds":
            return failure("ACQ.SELLER_BALANCE_NOT_ENOUGH")
        case "alipay.trade.refund":
            fund_change = "N" if refund in accounts.refunds else "Y"
            accounts.refund(refund, name, fen(content["refund_amount"]), "succeeded")
            is_lost = accounts.mood == "lose_refund_reply"
            return failure("ACQ.SYSTEM_ERROR") if is_lost else success | {"fund_change": fund_change}
        case "alipay.trade.fastpay.refund.query" if refund in accounts.refunds:
            return success | {"out_request_no": refund, "refund_status": "REFUND_SUCCESS"}
        case "alipay.trade.fastpay.refund.query":
            return {"code": "10000", "msg": "Success"}
    return failure("ACQ.TRADE_STATUS_ERROR")


def arrive(accounts: Accounts, way: Json) -> None:
    """Only now is there a trade."""
    is_app = way["method"] == "alipay_app"
    fields = dict(parse_qsl(way["parameters"]["orderStr"] if is_app else urlsplit(way["redirect_url"]).query))
    content = content_of(fields)
    assert (fields["method"], content["product_code"]) == PRODUCTS[way["method"]]
    assert is_app or fields["return_url"]
    assert content["time_expire"] > fields["timestamp"] and not set(content["subject"]) & set("/=&")
    trade = Trade(fen(content["total_amount"]), "CNY", fields["notify_url"], terms=content)
    accounts.trades.setdefault(content["out_trade_no"], trade)


def notice(accounts: Accounts, name: str, trade: Trade | None, now: int, is_foreign: bool) -> Json:
    assert trade is not None, "Alipay tells of no refund by itself"
    fields = describe(name, trade) | {
        "notify_type": "trade_status_sync",
        "app_id": APP_ID,
        "seller_id": "2088999999999999" if is_foreign else SELLER_ID,
        "subject": trade.terms["subject"],
        "fund_bill_list": '[{"amount":"1.00","fundChannel":"ALIPAYACCOUNT"}]',
    }
    body = urlencode(fields | {"sign": sign(get_sign_content(fields)), "sign_type": "RSA2"})
    return {"url": trade.notify_url, "headers": {}, "body": body}


def content_of(fields: dict[str, str]) -> Json:
    signed = get_sign_content({name: value for name, value in fields.items() if name != "sign"})
    verify_with_rsa(bare(MERCHANT.public_pem), signed.encode(), fields["sign"])
    assert (fields["app_id"], fields["sign_type"]) == (APP_ID, "RSA2")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", fields["timestamp"])
    content: Json = json.loads(fields["biz_content"])
    name = fields["method"].title().replace(".", "") + "Model"
    model = getattr(import_module(f"alipay.aop.api.domain.{name}"), name)
    assert model.from_alipay_dict(content).to_alipay_dict() == content, "the SDK knows every field"
    return content


def describe(name: str, trade: Trade) -> Json:
    yuan = f"{Decimal(trade.amount) / 100:.2f}"
    return {"out_trade_no": name, "trade_no": f"t{name}", "trade_status": STATUSES[trade.state], "total_amount": yuan}


def fen(yuan: str) -> int:
    assert re.fullmatch(r"\d+\.\d\d", yuan)
    return int(Decimal(yuan) * 100)


def sign(text: str) -> str:
    return str(sign_with_rsa2(bare(PROVIDER.pkcs1), text, "utf-8"))


def failure(sub_code: str) -> Json:
    return {"code": "40004", "msg": "Business Failed", "sub_code": sub_code, "sub_msg": "业务失败"}
