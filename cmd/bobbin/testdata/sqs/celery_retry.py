"""Starts a Celery worker on this module's tasks, and checks what they return."""

import os
import subprocess
import sys
import time
from pathlib import Path

import boto3
import celery
from kombu.asynchronous.aws import connection as polling

# A worker's polls ignore AWS_CA_BUNDLE, and no setting names their authority.
if ca_file := os.environ.get("BOBBIN_CA_FILE"):
    polling.get_cert_path = lambda _: ca_file

scheme, address = os.environ["BOBBIN_URL"].split("://")
app = celery.Celery(
    "celery_retry",
    broker=f"sqs://{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}@{address}",
    backend=Path.home().as_uri(),
)
app.conf.broker_transport_options = {"region": "us-east-1", "is_secure": scheme == "https"}
app.conf.task_acks_late = True


@app.task(name="square")
def square(number: int) -> int:
    return number * number


@app.task(name="third_time_lucky", bind=True)
def third_time_lucky(task: celery.Task) -> int:
    if task.request.retries < 2:
        raise task.retry(countdown=1)
    return task.request.retries


def stored() -> int:
    queue = boto3.resource("sqs", endpoint_url=os.environ["BOBBIN_URL"]).get_queue_by_name(QueueName="celery")
    return sum(int(count) for name, count in queue.attributes.items() if name.startswith("ApproximateNumberOfMessages"))


def main() -> None:
    results = [square.delay(number) for number in range(20)]
    assert stored() == 20, stored()
    command = [sys.executable, "-m", "celery", "--app", "celery_retry", "worker", "--concurrency", "2"]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=sys.stderr) as worker:
        try:
            assert [result.get(timeout=40) for result in results] == [number * number for number in range(20)]
            assert third_time_lucky.delay().get(timeout=40) == 2
            deadline = time.monotonic() + 20
            while left := stored():  # A task's message is deleted after its result is written.
                assert time.monotonic() < deadline, f"{left} messages were never deleted"
                time.sleep(0.1)
        finally:
            worker.terminate()
    print("celery", celery.__version__, "passed")


if __name__ == "__main__":
    main()
