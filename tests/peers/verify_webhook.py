"""Prints a webhook's type if the official package accepts it. Arguments: secret, headers as JSON, body."""

import json
import sys

from standardwebhooks import Webhook

secret, headers, body = sys.argv[1:]
print(Webhook(secret).verify(body, json.loads(headers))["type"])
