"""Solves the challenge that is given as JSON, and prints the payload that ALTCHA's widget would send."""

import json
import sys

from altcha.v2 import Challenge, Payload, solve_challenge

challenge = Challenge.from_dict(json.loads(sys.argv[1]))
print(Payload(challenge, solve_challenge(challenge)).to_base64())
