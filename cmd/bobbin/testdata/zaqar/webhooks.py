"""Has python-zaqarclient subscribe, be called back, and use a signed URL."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from zaqarclient.queues import client
from zaqarclient.transport import errors

URL = os.environ["BOBBIN_URL"]
told: list[Any] = []


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


options = {"os_project_id": "shop"}
auth = {"backend": "noauth", "options": options}
if "BOBBIN_KEY" in os.environ:
    # The client's backend for signed URLs takes no option for this.
    options["os_cacert"] = os.environ["REQUESTS_CA_BUNDLE"] = os.environ["BOBBIN_CA_FILE"]
    auth = {"backend": "keystone", "options": {**options, "os_auth_token": os.environ["BOBBIN_KEY"]}}
zaqar = client.Client(URL, 2, {"auth_opts": auth})
receiver = HTTPServer(("127.0.0.1", 0), Receiver)

subscription = zaqar.subscription("orders", subscriber=f"http://127.0.0.1:{receiver.server_port}/", ttl=600)
subscription.update({"ttl": 900})
assert [(each.id, each.ttl) for each in zaqar.subscriptions("orders")] == [(subscription.id, 900)]

grant = zaqar.queue("orders").signed_url(paths=["messages"], ttl_seconds=600, methods=["POST"])
bearer = client.Client(URL, 2, {"auth_opts": {"backend": "signed-url", "options": {**options, **grant}}})
bearer.queue("orders", auto_create=False).post({"body": {"n": 1}, "ttl": 60})
try:
    list(bearer.queue("orders", auto_create=False).messages())
    raise AssertionError("the grant let a GET through")
except errors.ResourceNotFound:
    pass

receiver.handle_request()
assert told == [{"body": {"n": 1}, "ttl": 60, "queue_name": "orders", "Message_Type": "Notification"}], told
subscription.delete()
assert not list(zaqar.subscriptions("orders"))
print("passed")
