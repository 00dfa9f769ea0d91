"""Makes an invoice for each order, over plain HTTP and with no package to install.

    bobbin queue create orders && bobbin queue create invoices
    bobbin send orders '{"customer": "ann", "cents": 1200}'
    python3 docs/examples/worker.py

It reads BOBBIN_URL and BOBBIN_KEY, and with --until-empty exits once no order is ready.
"""

import json
import os
import signal
import sys
import threading
import urllib.request
from typing import Any

SPOOL = os.environ.get("BOBBIN_URL", "http://127.0.0.1:9324") + "/v1/spools/default"


def post(path: str, body: str = "", headers: dict[str, str] | None = None) -> Any:
    request = urllib.request.Request(SPOOL + path, body.encode(), headers or {}, method="POST")
    if key := os.environ.get("BOBBIN_KEY"):
        request.add_header("Authorization", f"Bearer {key}")
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.loads(reply.read() or "{}")


def handle(message: dict[str, Any]) -> None:
    lease = {"Spooler-Lease": message["lease"]}
    try:
        order = json.loads(message.get("body", ""))
    except ValueError as error:  # No retry would help.
        post("/fail", f"not an order: {error}", lease)
        return
    if order.get("onHold"):  # A release counts no attempt.
        post("/release", "", lease | {"Spooler-Delay-Seconds": "3600"})
        return
    # The invoice is sent exactly if the order is acked. Its headers carry the trace on.
    invoice = {
        "queue": "invoices",
        "body": f"{order['customer']} owes {order['cents']}",
        "headers": message.get("headers"),
        "headerTypes": message.get("headerTypes"),
    }
    post("/commit", json.dumps({"ack": [message["lease"]], "send": [invoice]}))


def main() -> None:
    stopping = threading.Event()  # A signal lets the orders in hand finish.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: stopping.set())
    while not stopping.is_set():
        messages = post("/queues/orders/recv-batch?max=10&waitSeconds=1").get("messages", [])
        for message in messages:
            try:
                handle(message)
            except Exception as error:
                post("/nack", repr(error), {"Spooler-Lease": message["lease"], "Bobbin-Delay-Seconds": "10"})
        if not messages and "--until-empty" in sys.argv:
            return


if __name__ == "__main__":
    main()
