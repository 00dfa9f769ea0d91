"""Tours SQS with whichever boto3 is installed, and prints the protocol that it spoke."""

import hashlib
import json
import os
import threading
from collections.abc import Callable
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

Shape = dict[str, Any]
LEGACY = "AWS.SimpleQueueService."

# A retry would hide a 5xx.
sqs = boto3.client("sqs", endpoint_url=os.environ["BOBBIN_URL"], config=Config(retries={"total_max_attempts": 1}))
content_types: set[str] = set()


def note_protocol(request: Any, **_: Any) -> None:
    content_types.add(request.headers["Content-Type"].decode().split(";")[0])


def same(got: object, wanted: object) -> None:
    assert got == wanted, f"got {got!r}, wanted {wanted!r}"


def refused(exception: str, code: str, call: Callable[..., Shape], **parameters: Any) -> None:
    try:
        call(**parameters)
    except ClientError as error:
        same((type(error).__name__, error.response["Error"]["Code"]), (exception, code))
    else:
        raise AssertionError(f"no {code} for {parameters}")


def create(name: str, **settings: str) -> str:
    return sqs.create_queue(QueueName=name, Attributes=settings)["QueueUrl"]


def attribute(queue: str, name: str) -> str:
    return sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=[name])["Attributes"][name]


def receive(queue: str, count: int = 10, **options: Any) -> list[Shape]:
    reply = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=count, AttributeNames=["All"], **options)
    return reply.get("Messages", [])


def bodies(messages: list[Shape]) -> list[str]:
    return [message["Body"] for message in messages]


def queue_life() -> None:
    queue = sqs.create_queue(QueueName="life", tags={"team": "a&b", "stage": "test"})["QueueUrl"]
    same(sqs.get_queue_url(QueueName="life")["QueueUrl"], queue)
    other = create("life-2")
    pages = sqs.get_paginator("list_queues").paginate(QueueNamePrefix="life", PaginationConfig={"PageSize": 1})
    same([page["QueueUrls"] for page in pages], [[queue], [other]])
    sqs.set_queue_attributes(QueueUrl=queue, Attributes={"VisibilityTimeout": "90"})
    same(attribute(queue, "VisibilityTimeout"), "90")
    sqs.tag_queue(QueueUrl=queue, Tags={"owner": "Zoë"})
    sqs.untag_queue(QueueUrl=queue, TagKeys=["stage"])
    same(sqs.list_queue_tags(QueueUrl=queue)["Tags"], {"team": "a&b", "owner": "Zoë"})
    sqs.add_permission(QueueUrl=queue, Label="send", AWSAccountIds=["111122223333"], Actions=["SendMessage"])
    same(json.loads(attribute(queue, "Policy"))["Statement"][0]["Sid"], "send")
    sqs.remove_permission(QueueUrl=queue, Label="send")
    assert "Policy" not in sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["All"])["Attributes"]
    sqs.send_message(QueueUrl=queue, MessageBody="later", DelaySeconds=900)
    same(attribute(queue, "ApproximateNumberOfMessagesDelayed"), "1")
    sqs.purge_queue(QueueUrl=queue)
    same(attribute(queue, "ApproximateNumberOfMessagesDelayed"), "0")
    refused("PurgeQueueInProgress", LEGACY + "PurgeQueueInProgress", sqs.purge_queue, QueueUrl=queue)
    sqs.delete_queue(QueueUrl=queue)
    refused("QueueDoesNotExist", LEGACY + "NonExistentQueue", sqs.get_queue_url, QueueName="life")
    refused("QueueDeletedRecently", LEGACY + "QueueDeletedRecently", sqs.create_queue, QueueName="life")


def messages() -> None:
    queue, body = create("messages"), ' <a b="c">&amp; + %20 é 🧵\r\n\t'
    attributes = {
        "text": {"DataType": "String", "StringValue": body},
        "price": {"DataType": "Number.cents", "StringValue": "-12.5"},
        "blob": {"DataType": "Binary", "BinaryValue": bytes(range(256))},
    }
    sent = sqs.send_message(QueueUrl=queue, MessageBody=body, MessageAttributes=attributes)
    same(sent["MD5OfMessageBody"], hashlib.md5(body.encode()).hexdigest())
    [got] = receive(queue, MessageAttributeNames=["All"])
    same((got["MessageId"], got["Body"], got["MessageAttributes"]), (sent["MessageId"], body, attributes))
    same(got["MD5OfMessageAttributes"], sent["MD5OfMessageAttributes"])
    same(receive(queue), [])
    sqs.change_message_visibility(QueueUrl=queue, ReceiptHandle=got["ReceiptHandle"], VisibilityTimeout=0)
    [got] = receive(queue, MessageAttributeNames=["blob"])
    same((got["Attributes"]["ApproximateReceiveCount"], list(got["MessageAttributes"])), ("2", ["blob"]))
    sqs.delete_message(QueueUrl=queue, ReceiptHandle=got["ReceiptHandle"])
    same(attribute(queue, "ApproximateNumberOfMessagesNotVisible"), "0")

    largest = "é" * (1 << 19)
    threading.Timer(0.3, lambda: sqs.send_message(QueueUrl=queue, MessageBody=largest)).start()
    assert bodies(receive(queue, WaitTimeSeconds=20)) == [largest], "a long poll missed a message of 1 MiB"


def batches() -> None:
    queue, ids = create("batches"), [str(n) for n in range(9)]
    entries = [{"Id": n, "MessageBody": n} for n in ids] + [{"Id": "bad", "MessageBody": "\x00"}]
    sent = sqs.send_message_batch(QueueUrl=queue, Entries=entries)
    same([entry["Id"] for entry in sent["Successful"]], ids)
    same([(e["Id"], e["Code"], e["SenderFault"]) for e in sent["Failed"]], [("bad", "InvalidMessageContents", True)])
    entries = [{"Id": m["Body"], "ReceiptHandle": m["ReceiptHandle"], "VisibilityTimeout": 0} for m in receive(queue)]
    same(len(sqs.change_message_visibility_batch(QueueUrl=queue, Entries=entries)["Successful"]), 9)
    entries = [{"Id": m["Body"], "ReceiptHandle": m["ReceiptHandle"]} for m in receive(queue)]
    deleted = sqs.delete_message_batch(QueueUrl=queue, Entries=entries + [{"Id": "bad", "ReceiptHandle": "x"}])
    same([entry["Id"] for entry in deleted["Successful"]], ids)
    same([entry["Code"] for entry in deleted["Failed"]], ["ReceiptHandleIsInvalid"])
    same(attribute(queue, "ApproximateNumberOfMessagesNotVisible"), "0")


def fifo() -> None:
    queue = create("orders.fifo", FifoQueue="true", ContentBasedDeduplication="true")
    sent = [sqs.send_message(QueueUrl=queue, MessageBody=b, MessageGroupId=b[0]) for b in ("a1", "a2", "b1", "a1")]
    same(sent[3]["MessageId"], sent[0]["MessageId"])
    [first] = receive(queue, 1, ReceiveRequestAttemptId="once")
    same((first["Body"], first["Attributes"]["SequenceNumber"]), ("a1", sent[0]["SequenceNumber"]))
    same(receive(queue, 1, ReceiveRequestAttemptId="once"), [first])
    same(bodies(receive(queue)), ["b1"])
    sqs.delete_message(QueueUrl=queue, ReceiptHandle=first["ReceiptHandle"])
    same(bodies(receive(queue)), ["a2"])


def dead_letters() -> None:
    dead = create("dead")
    policy = {"deadLetterTargetArn": attribute(dead, "QueueArn"), "maxReceiveCount": 2}
    queue = create("work", VisibilityTimeout="0", RedrivePolicy=json.dumps(policy))
    same(sqs.list_dead_letter_source_queues(QueueUrl=dead)["queueUrls"], [queue])
    sqs.send_message(QueueUrl=queue, MessageBody="poison")
    same([bodies(receive(queue)) for _ in range(3)], [["poison"], ["poison"], []])
    [letter] = receive(dead, VisibilityTimeout=0)
    same(letter["Attributes"]["DeadLetterQueueSourceArn"], attribute(queue, "QueueArn"))


def move_task() -> None:
    source = attribute(create("dead"), "QueueArn")
    sqs.start_message_move_task(SourceArn=source)
    same(bodies(receive(create("work"), WaitTimeSeconds=20)), ["poison"])
    [task] = sqs.list_message_move_tasks(SourceArn=source)["Results"]
    same((task["Status"], task["ApproximateNumberOfMessagesMoved"]), ("COMPLETED", 1))


def errors() -> None:
    queue, entry = create("errors"), {"Id": "a", "MessageBody": "a"}
    refused("QueueNameExists", "QueueAlreadyExists", sqs.create_queue, QueueName="errors", Attributes={"DelaySeconds": "1"})
    refused("ClientError", "InvalidParameterValue", sqs.send_message, QueueUrl=queue, MessageBody="a", DelaySeconds=901)
    for name, call, parameters in (
        ("InvalidAttributeName", sqs.get_queue_attributes, {"AttributeNames": ["Color"]}),
        ("InvalidMessageContents", sqs.send_message, {"MessageBody": "\x00"}),
        ("ReceiptHandleIsInvalid", sqs.delete_message, {"ReceiptHandle": "x"}),
    ):
        refused(name, name, call, QueueUrl=queue, **parameters)
    for name, entries in (
        ("EmptyBatchRequest", []),
        ("BatchEntryIdsNotDistinct", [entry, entry]),
        ("InvalidBatchEntryId", [entry | {"Id": "a b"}]),
        ("TooManyEntriesInBatchRequest", [entry | {"Id": str(n)} for n in range(11)]),
    ):
        refused(name, LEGACY + name, sqs.send_message_batch, QueueUrl=queue, Entries=entries)


sqs.meta.events.register("before-send.sqs", note_protocol)
stops = [queue_life, messages, batches, fifo, errors, dead_letters]
if hasattr(sqs, "start_message_move_task"):  # Debian's boto3 is older than move tasks.
    stops.append(move_task)
for stop in stops:
    stop()
    print("passed", stop.__name__)
print("boto3", boto3.__version__, "spoke", sorted(content_types))
