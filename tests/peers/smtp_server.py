"""An SMTP server on loopback that prints each mail as a line of JSON, as Python's own parser reads it."""

import argparse
import asyncio
import email
import email.policy
import json
import ssl
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult


class Handler:
    def __init__(self) -> None:
        self.seen: set[str] = set()

    async def handle_RCPT(self, _server: Any, _session: Any, envelope: Any, address: str, _options: Any) -> str:
        is_new = address not in self.seen
        self.seen.add(address)
        if address.startswith("nobody@"):
            return "550 5.1.1 No such user"
        if address.startswith("greylisted@") and is_new:
            return "451 4.7.1 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: Any, _session: Any, envelope: Any) -> str:
        message: Any = email.message_from_bytes(envelope.content, policy=email.policy.strict)
        headers = {name: str(message[name]) for name in ("from", "subject", "message-id")}
        print(json.dumps({"to": envelope.rcpt_tos, "body": message.get_content(), **headers}))
        return "250 OK"


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int)
    parser.add_argument("--password")
    parser.add_argument("--tls", nargs=3, metavar=("implicit|starttls", "CERTIFICATE", "KEY"))
    options = parser.parse_args()
    contexts = {}
    if options.tls:
        context = contexts[options.tls[0]] = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*options.tls[1:])
    handler = Handler()

    def check(_server: Any, _session: Any, _envelope: Any, _mechanism: str, login: Any) -> AuthResult:
        return AuthResult(success=login.password.decode() == options.password, handled=False)

    def session() -> SMTP:
        return SMTP(
            handler,
            hostname="localhost",
            tls_context=contexts.get("starttls"),
            require_starttls="starttls" in contexts,
            authenticator=check,
            auth_required=options.password is not None,
            auth_require_tls=False,
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(session, "127.0.0.1", options.port, ssl=contexts.get("implicit"))
    await server.serve_forever()


asyncio.run(main())
