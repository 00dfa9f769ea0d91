// Consumes with sqs-consumer: singly with a failure, in batches, and under a heartbeat.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SQS } from "@aws-sdk/client-sqs";
import { Consumer } from "sqs-consumer";

const sqs = new SQS({ endpoint: process.env.BOBBIN_URL, maxAttempts: 1 });

/**
 * Fills a new queue, and consumes it until every message has been deleted.
 * @param {string} name
 * @param {string[]} bodies
 * @param {Partial<import("sqs-consumer").ConsumerOptions>} options
 */
async function drain(name, bodies, options) {
  const { QueueUrl = "" } = await sqs.createQueue({ QueueName: name });
  await sqs.sendMessageBatch({ QueueUrl, Entries: bodies.map((body) => ({ Id: body, MessageBody: body })) });
  const consumer = Consumer.create({ ...options, sqs, queueUrl: QueueUrl });
  await new Promise((resolve, reject) => {
    let left = bodies.length;
    consumer.on("message_processed", () => --left === 0 && resolve(undefined));
    consumer.on("error", reject);
    consumer.start();
  });
  await sleep(200); // Its next long poll begins.
  consumer.stop({ abort: true });
  await sleep(200);

  // The aborted poll must not take this.
  await sqs.sendMessage({ QueueUrl, MessageBody: "after" });
  const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] });
  assert.deepEqual([Attributes?.ApproximateNumberOfMessages, Attributes?.ApproximateNumberOfMessagesNotVisible], ["1", "0"]);
}

/** @type {string[]} */
const deliveries = [];
await drain("single", ["good", "flaky"], {
  messageSystemAttributeNames: ["ApproximateReceiveCount"],
  terminateVisibilityTimeout: true,
  async handleMessage(message) {
    deliveries.push(`${message.Body} ${message.Attributes?.ApproximateReceiveCount}`);
    if (deliveries.at(-1) === "flaky 1") throw new Error("not this time");
    return message;
  },
});
assert.deepEqual(deliveries, ["good 1", "flaky 1", "flaky 2"]);

/** @type {string[]} */
const batches = [];
await drain("batches", [..."abcdefg"], {
  batchSize: 5,
  async handleMessageBatch(messages) {
    batches.push(messages.map((message) => message.Body).join(""));
    return messages;
  },
});
assert.deepEqual(batches, ["abcde", "fg"]);

let stolen = -1;
await drain("heartbeat", ["slow"], {
  visibilityTimeout: 3,
  heartbeatInterval: 1.6, // No beat comes near the end of the handler, where it would race with the delete.
  async handleMessage(message) {
    const { Messages = [] } = await sqs.receiveMessage({ QueueUrl: "heartbeat", WaitTimeSeconds: 4 });
    stolen = Messages.length;
    return message;
  },
});
assert.equal(stolen, 0);

console.log("sqs-consumer passed");
