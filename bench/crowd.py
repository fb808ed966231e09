"""A crowd of signed-in buyers, each seen once, played by wrk."""

import json
import random
import subprocess
import tempfile
from pathlib import Path

from servers import HERE, token

BUYERS_PER_SECOND = 300_000  # more than wrk can send from one core; a run that uses them up is rejected


def tokens_file(number: int, count: int) -> Path:
    path = Path(tempfile.gettempdir()) / f"doorbuster-tokens-{number}-{count}"
    if not path.exists():
        ids = random.Random(number)
        draft = path.with_suffix(".part")
        draft.write_text("".join(token(f"{ids.getrandbits(64):016x}") + "\n" for _ in range(count)))
        draft.rename(path)
    return path


def start_crowd(
    url: str, tokens: Path, connections: int, seconds: int, *more: str, script: str = "crowd.lua"
) -> subprocess.Popen[str]:
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", str(HERE / script)]
    return subprocess.Popen(["wrk", *options, url, "--", str(tokens), *more], stdout=subprocess.PIPE, text=True)


def result(wrk: subprocess.Popen[str]) -> dict[str, float]:
    """Waits for the crowd to finish."""
    run: dict[str, float] = json.loads(wrk.communicate()[0].splitlines()[-1])
    run["per_s"] = run["requests"] / run["seconds"]
    return run
