"""Stripe Checkout. The stripe package names the parameters, signs the events and checks them."""

import json
from urllib.parse import parse_qsl, urlsplit

import stripe
from stripe.params import RefundCreateParams, RefundListParams
from stripe.params.checkout import SessionCreateParams, SessionListParams

from accounts import Accounts, Json, Reply, Request, Trade

KEY, WEBHOOK_SECRET = "sk_test_fake", "whsec_fake"
FLAGS = {"stripe-secret-key": KEY, "stripe-webhook-secret": WEBHOOK_SECRET}
SESSIONS = "/v1/checkout/sessions"
STATUSES = {"open": "open", "paid": "complete", "under_way": "complete", "closed": "expired"}
SPOILED_KEYS: set[str] = set()


def serve(accounts: Accounts, request: Request) -> Reply:
    if request.headers["authorization"] != f"Bearer {KEY}":
        return error(401, "Invalid API Key provided")
    assert request.headers["stripe-version"] == stripe.api_version
    url = urlsplit(request.path)
    fields = dict(parse_qsl(request.body or url.query))

    def check(params: type) -> None:
        assert {name.split("[")[0] for name in fields} <= set(params.__annotations__), fields

    match request.method, url.path.removeprefix(SESSIONS + "/cs_").split("/"):
        case "GET", _ if url.path == SESSIONS:
            check(SessionListParams)
            return ok({"object": "list", "data": []})
        case "POST", _ if url.path == SESSIONS:
            check(SessionCreateParams)
            name, price = request.headers["idempotency-key"], "line_items[0][price_data]"
            assert name == fields["metadata[doorbuster]"] and fields["mode"] == "payment"
            if accounts.mood == "spoil_sessions" or name in SPOILED_KEYS:
                SPOILED_KEYS.add(name)
                return 500, {"stripe-should-retry": "false"}, "{}"
            trade = Trade(int(fields[price + "[unit_amount]"]), fields[price + "[currency]"], terms=fields)
            assert accounts.trades.setdefault(name, trade).terms == fields, "an idempotency key met other parameters"
            return ok(session(name, trade))
        case "POST", ["", "v1", "refunds"]:
            check(RefundCreateParams)
            if accounts.mood == "refuse_refunds":
                return error(400, "Insufficient funds in your Stripe balance")
            name = request.headers["idempotency-key"]
            assert name == fields["metadata[doorbuster]"]
            accounts.refund(name, fields["payment_intent"].removeprefix("pi_"), int(fields["amount"]), "succeeded")
            return error(500, "") if accounts.mood == "lose_refund_reply" else ok(refund(accounts, name))
        case "GET", ["", "v1", "refunds"]:
            check(RefundListParams)
            names = [name for name, it in accounts.refunds.items() if f"pi_{it.trade}" == fields["payment_intent"]]
            return ok({"object": "list", "data": [refund(accounts, name) for name in names]})
        case "GET", [name]:
            return ok(session(name, accounts.trades[name]))
        case "POST", [name, "expire"] if accounts.trades[name].state == "open":
            accounts.trades[name].state = "closed"
            return ok(session(name, accounts.trades[name]))
    return error(400, "Only Checkout Sessions with a status in [open] can be expired.")


def arrive(accounts: Accounts, way: Json) -> None:
    assert way["redirect_url"] == f"https://checkout.example/cs_{way['reference']}"


def notice(accounts: Accounts, name: str, trade: Trade | None, now: int, is_foreign: bool) -> Json:
    kind, subject = "refund.updated", refund(accounts, name) if trade is None else session(name, trade)
    if trade is not None:
        kind = "checkout.session." + ("expired" if trade.state == "closed" else "completed")
    event = {"id": "evt_1", "object": "event", "type": kind, "livemode": False, "data": {"object": subject}}
    body = json.dumps(event | ({"account": "acct_other"} if is_foreign else {}), indent=2)
    signature = stripe.WebhookSignature.generate_signature_header(body, WEBHOOK_SECRET, now)
    stripe.WebhookSignature.verify_header(body, signature, WEBHOOK_SECRET)
    return {"url": "/v1/payments/stripe/notifications", "headers": {"stripe-signature": signature}, "body": body}


def session(name: str, trade: Trade) -> Json:
    return {
        "id": f"cs_{name}",
        "object": "checkout.session",
        "url": f"https://checkout.example/cs_{name}" if trade.state == "open" else None,
        "status": STATUSES[trade.state],
        "payment_status": "paid" if trade.state == "paid" else "unpaid",
        "payment_intent": f"pi_{name}" if STATUSES[trade.state] == "complete" else None,
        "amount_total": trade.amount,
        "currency": trade.currency.lower(),
        "metadata": {"doorbuster": name},
    }


def refund(accounts: Accounts, name: str) -> Json:
    it = accounts.refunds[name]
    return {"object": "refund", "amount": it.amount, "status": it.state, "metadata": {"doorbuster": name}}


def ok(body: Json) -> Reply:
    return 200, {}, json.dumps(body)


def error(status: int, message: str) -> Reply:
    return status, {}, json.dumps({"error": {"type": "invalid_request_error", "message": message}})
