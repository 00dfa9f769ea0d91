"""Takes boto3 through topics: filters, envelopes, batches, tags, and a FIFO topic's archive."""

import json
import os
import time
from typing import Any

import boto3

URL = os.environ["BOBBIN_URL"]
sns, sqs, sts = (boto3.client(name, endpoint_url=URL) for name in ("sns", "sqs", "sts"))


def subscribed(topic: str, name: str, **attributes: str) -> tuple[str, str]:
    """Returns the URL of a new queue, and the ARN of its subscription."""
    queue = sqs.create_queue(QueueName=name, Attributes={"FifoQueue": "true"} if name.endswith(".fifo") else {})["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    return queue, sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes=attributes)["SubscriptionArn"]


def received(queue: str) -> list[Any]:
    return sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, MessageAttributeNames=["All"]).get("Messages", [])


def same(got: object, wanted: object) -> None:
    assert got == wanted, f"got {got!r}, wanted {wanted!r}"


def standard() -> None:
    topic = sns.create_topic(Name="orders", Tags=[{"Key": "team", "Value": "shop"}])["TopicArn"]
    same(topic, f"arn:aws:sns:us-east-1:{sts.get_caller_identity()['Account']}:orders")
    same(sns.list_tags_for_resource(ResourceArn=topic)["Tags"], [{"Key": "team", "Value": "shop"}])
    everything, _ = subscribed(topic, "everything")
    large, subscription = subscribed(topic, "large", RawMessageDelivery="true", FilterPolicy='{"total":[{"numeric":[">",100]}]}')

    attributes = {"total": {"DataType": "Number", "StringValue": "250"}, "logo": {"DataType": "Binary", "BinaryValue": b"\x00\xff"}}
    published = sns.publish(TopicArn=topic, Message="héllo <&>", Subject="Hi", MessageAttributes=attributes)["MessageId"]
    batch = sns.publish_batch(TopicArn=topic, PublishBatchRequestEntries=[{"Id": "a", "Message": "small"}, {"Id": "b", "Message": "x", "Subject": "\n"}])
    same(([entry["Id"] for entry in batch["Successful"]], [entry["Id"] for entry in batch["Failed"]]), (["a"], ["b"]))

    envelopes = [json.loads(message["Body"]) for message in received(everything)]
    same([envelope["Message"] for envelope in envelopes], ["héllo <&>", "small"])
    same((envelopes[0]["MessageId"], envelopes[0]["MessageAttributes"]["logo"]), (published, {"Type": "Binary", "Value": "AP8="}))
    same([(message["Body"], message["MessageAttributes"]) for message in received(large)], [("héllo <&>", attributes)])

    same(sns.get_topic_attributes(TopicArn=topic)["Attributes"]["SubscriptionsConfirmed"], "2")
    sns.unsubscribe(SubscriptionArn=subscription)
    same(len(sns.list_subscriptions()["Subscriptions"]), 1)
    sns.delete_topic(TopicArn=topic)
    try:
        sns.publish(TopicArn=topic, Message="late")
    except sns.exceptions.NotFoundException:
        return
    raise AssertionError("a deleted topic took a message")


def fifo() -> None:
    attributes = {"FifoTopic": "true", "ContentBasedDeduplication": "true", "ArchivePolicy": '{"MessageRetentionPeriod":"7"}'}
    topic = sns.create_topic(Name="ledger.fifo", Attributes=attributes)["TopicArn"]
    numbers = [int(sns.publish(TopicArn=topic, Message=body, MessageGroupId="g")["SequenceNumber"]) for body in "aba"]
    assert numbers[0] == numbers[2] < numbers[1], numbers

    start = sns.get_topic_attributes(TopicArn=topic)["Attributes"]["BeginningArchiveTime"]
    policy = json.dumps({"PointType": "Timestamp", "StartingPoint": start})
    late, subscription = subscribed(topic, "late.fifo", RawMessageDelivery="true", ReplayPolicy=policy)
    while sns.get_subscription_attributes(SubscriptionArn=subscription)["Attributes"]["ReplayStatus"] != "Completed":
        time.sleep(0.01)
    same([message["Body"] for message in received(late)], ["a", "b"])


standard()
fifo()
print("passed")
