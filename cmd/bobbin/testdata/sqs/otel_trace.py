"""Follows an OpenTelemetry trace from boto3 to a native worker and back.

The argument is the command of a worker that turns each order into an invoice.
"""

import os
import subprocess
import sys

from opentelemetry import trace
from opentelemetry.instrumentation.boto3sqs import Boto3SQSInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

spans = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
Boto3SQSInstrumentor().instrument()

import boto3

sqs = boto3.client("sqs", endpoint_url=os.environ["BOBBIN_URL"])
orders, invoices = (sqs.create_queue(QueueName=name)["QueueUrl"] for name in ("orders", "invoices"))

with trace.get_tracer(__name__).start_as_current_span("checkout") as checkout:
    sqs.send_message(QueueUrl=orders, MessageBody='{"customer": "ann", "cents": 1200}')
began = checkout.get_span_context().trace_id

subprocess.run(sys.argv[1:], check=True)

spans.clear()
bodies = [message["Body"] for message in sqs.receive_message(QueueUrl=invoices)["Messages"]]
assert bodies == ["ann owes 1200"], bodies
Boto3SQSInstrumentor().uninstrument()
consumer = Boto3SQSInstrumentor.received_messages_spans.values()
linked = [link.context.trace_id for span in [*spans.get_finished_spans(), *consumer] for link in span.links]
assert began in linked, (began, linked)
print("passed")
