// Follows an OpenTelemetry trace from the AWS SDK to a native worker and back.
// The arguments are the command of a worker that turns each order into an invoice.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { AwsInstrumentation } from "@opentelemetry/instrumentation-aws-sdk";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

const spans = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] });
provider.register();
new AwsInstrumentation().setTracerProvider(provider);

// The instrumentation sees only what is required after it has started.
/** @type {typeof import("@aws-sdk/client-sqs")} */
const { SQS } = createRequire(import.meta.url)("@aws-sdk/client-sqs");
const sqs = new SQS({ endpoint: process.env.BOBBIN_URL, maxAttempts: 1 });
const orders = await sqs.createQueue({ QueueName: "orders" });
const invoices = await sqs.createQueue({ QueueName: "invoices" });

const began = await provider.getTracer("shop").startActiveSpan("checkout", async (checkout) => {
  await sqs.sendMessage({ QueueUrl: orders.QueueUrl, MessageBody: '{"customer": "ann", "cents": 1200}' });
  checkout.end();
  return checkout.spanContext().traceId;
});

execFileSync(process.argv[2], process.argv.slice(3), { stdio: "inherit" });

const { Messages = [] } = await sqs.receiveMessage({ QueueUrl: invoices.QueueUrl });
assert.deepEqual(Messages.map((message) => message.Body), ["ann owes 1200"]);
await provider.forceFlush();
const linked = spans.getFinishedSpans().flatMap((span) => span.links.map((link) => link.context.traceId));
assert.deepEqual(linked, [began]);
console.log("passed");
