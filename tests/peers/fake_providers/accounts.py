"""What the fakes have in common: keys, trades and refunds."""

from dataclasses import dataclass, field
from email.message import Message
from typing import Any

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

Json = dict[str, Any]
Reply = tuple[int, dict[str, str], str]


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: str


@dataclass
class Trade:
    amount: int
    currency: str
    notify_url: str = ""
    state: str = "open"
    # What was asked for, which a repeated request must not change.
    terms: Any = None


@dataclass
class Refund:
    trade: str
    amount: int
    state: str


@dataclass
class Accounts:
    trades: dict[str, Trade] = field(default_factory=dict)
    refunds: dict[str, Refund] = field(default_factory=dict)
    # "down" answers nothing but 503. "refuse_refunds" is an empty balance. "lose_refund_reply" acts, and then fails.
    # "spoil_sessions" fails each new session of Stripe's, and so its idempotency key for good.
    mood: str = "well"

    def refund(self, name: str, trade: str, amount: int, state: str) -> Refund:
        """A provider would refuse to give back more than it took; these do not, so that a test would see it."""
        assert self.trades[trade].state == "paid", "only a paid trade is refunded"
        return self.refunds.setdefault(name, Refund(trade, amount, state))


class Key:
    def __init__(self) -> None:
        self.private = rsa.generate_private_key(65537, 2048)
        self.public = self.private.public_key()
        self.pkcs8 = self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        self.pkcs1 = self.private.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
        self.public_pem = self.public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def bare(pem: str) -> str:
    """As Alipay's key tool writes it."""
    return "".join(pem.strip().splitlines()[1:-1])


MERCHANT, PROVIDER = Key(), Key()
