"""Starts a Celery worker, and kills the process in argv while it is part way through its tasks."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from celery_retry import app, stored

# A reply that is lost with the primary leaves its messages hidden for this long.
app.conf.broker_transport_options |= {"visibility_timeout": 3, "wait_time_seconds": 1}


@app.task(name="slow_square")
def slow_square(number: int) -> int:
    time.sleep(0.05)
    return number * number


def main(primary: int) -> None:
    results = [slow_square.delay(number) for number in range(40)]
    command = [sys.executable, "-m", "celery", "--app", "celery_failover", "worker", "--concurrency", "2"]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=sys.stderr) as worker:
        try:
            results[2].get(timeout=40, interval=0.01)
            os.kill(primary, signal.SIGKILL)
            unfinished = sum(not result.ready() for result in results)
            assert unfinished, "the kill came too late to show anything"
            results += [slow_square.delay(number) for number in range(40, 50)]
            assert [result.get(timeout=60, interval=0.05) for result in results] == [number * number for number in range(50)]
            deadline = time.monotonic() + 30
            while left := stored():
                assert time.monotonic() < deadline, f"{left} messages were never deleted"
                time.sleep(0.1)
        finally:
            worker.terminate()
    print("passed, with", unfinished, "tasks unfinished at the kill")


if __name__ == "__main__":
    main(int(sys.argv[1]))
