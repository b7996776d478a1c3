"""Inside the lab: runs each shell command that arrives on a port, and answers in JSON Lines."""

import json
import os
import subprocess
import sys
from tempfile import TemporaryFile


def run(command, seconds):
    # Files, not pipes, so that a command may leave a daemon behind.
    with TemporaryFile("w+", errors="replace") as out, TemporaryFile("w+", errors="replace") as err:
        argv = ["timeout", "--verbose", "--kill-after=5", str(seconds), "bash", "-ec", command]
        status = subprocess.call(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        out.seek(0)
        err.seek(0)
        return {"status": status, "stdout": out.read(), "stderr": err.read()}


# The port can be opened only once.
port = os.open(sys.argv[1], os.O_RDWR)
with open(port) as requests, open(os.dup(port), "w") as answers:
    print("ready", file=answers, flush=True)
    for line in requests:
        print(json.dumps(run(**json.loads(line))), file=answers, flush=True)
