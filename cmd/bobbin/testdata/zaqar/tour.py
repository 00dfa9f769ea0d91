"""Takes python-zaqarclient through the life of queues, messages and claims on each version."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from zaqarclient.queues import client
from zaqarclient.transport import errors


def connect(version: float) -> Any:
    auth = {"backend": "noauth", "options": {"os_project_id": f"tour {version}"}}
    if "BOBBIN_KEY" in os.environ:
        auth = {"backend": "keystone", "options": {"os_auth_token": os.environ["BOBBIN_KEY"], "os_project_id": f"tour {version}", "os_cacert": os.environ["BOBBIN_CA_FILE"]}}
    return client.Client(os.environ["BOBBIN_URL"], version, {"auth_opts": auth})


def same(got: object, wanted: object) -> None:
    assert got == wanted, f"got {got!r}, wanted {wanted!r}"


def refused(error: type[Exception], call: Callable[[], object]) -> None:
    try:
        call()
    except error:
        return
    raise AssertionError(f"no {error.__name__}")


def numbers(messages: Iterable[Any]) -> list[int]:
    return [message.body["n"] for message in messages]


def counts(queue: Any) -> tuple[int, int]:
    stats = queue.stats["messages"]
    return stats["free"], stats["claimed"]


def names(zaqar: Any) -> list[str]:
    listing = zaqar.queues(limit=2)
    if zaqar.api_version == 2:
        listing, _ = listing
    return [queue.name for queue in listing.stream()]


def tour_queues(version: float) -> None:
    zaqar = connect(version)
    same(names(zaqar), [])
    queues = [zaqar.queue(name, force_create=True) for name in "abc"]
    same(names(zaqar), ["a", "b", "c"])
    if version == 1:
        same((zaqar.health(), queues[0].exists(), zaqar.queue("z", auto_create=False).exists()), (True, True, False))
    if version == 2:
        same((zaqar.ping(), zaqar.queues(with_count=True)[1]), (True, 3))
        assert "rel/queue_purge" in zaqar.homedoc()["resources"]
        queues[0].metadata({"_default_message_ttl": 120, "_max_claim_count": 2})
        same(queues[0].metadata(force_reload=True)["_default_message_ttl"], 120)
    if version == 1.1:  # This client cannot set metadata on v1.1.
        same(queues[0].metadata(), {})
    else:
        queues[0].metadata({"old": 1})
        queues[0].metadata({"team": "é"})
        same({key: value for key, value in queues[0].metadata(force_reload=True).items() if key[0] != "_"}, {"team": "é"})
    for queue in queues:
        queue.delete()
    same(names(zaqar), [])


def tour_messages(version: float) -> None:
    mine, theirs = connect(version).queue("jobs"), connect(version).queue("jobs")
    posted = mine.post([{"ttl": 300, "body": {"n": n, "big": 2**63 - 1}} for n in range(8)])
    ids = [href.split("/")[-1] for href in posted["resources"]]
    refused(errors.MalformedRequest, lambda: mine.post({"ttl": 59, "body": 1}))
    same(numbers(mine.messages()), [])
    same(numbers(mine.messages(echo=True, limit=3).stream()), list(range(8)))
    same(numbers(theirs.messages(limit=3)), [0, 1, 2])
    same(theirs.message(ids[7]).body, {"n": 7, "big": 2**63 - 1})
    same(numbers(theirs.messages(ids[1], ids[2])), [1, 2])

    claim = theirs.claim(ttl=400, grace=60, limit=2)
    first, second = claim
    same((first.ttl, first.claim_id, counts(mine)), (460, claim.id, (6, 2)))
    first.delete()
    claim.update(ttl=900)
    again = mine.claim(id=claim.id)
    same((again.ttl, numbers(again)), (900, [1]))
    claim.delete()
    refused(errors.ResourceNotFound, lambda: claim.age)
    refused(errors.MalformedRequest, second.delete)

    theirs.message(ids[1]).delete()
    refused(errors.ResourceNotFound, lambda: theirs.message(ids[1]))
    theirs.delete_messages(ids[2], ids[3])
    same(counts(mine), (4, 0))
    if version > 1:
        same(numbers(theirs.pop(2)), [4, 5])
        same(numbers(theirs.claim(limit=1)), [6])
    if version == 2:
        mine.purge()
        same((counts(mine), numbers(theirs.claim())), ((0, 1), []))
    mine.delete()


if __name__ == "__main__":
    for each in (1, 1.1, 2):
        tour_queues(each)
        tour_messages(each)
        print(f"passed v{each}")
