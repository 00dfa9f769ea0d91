// Publishes and consumes with @message-queue-toolkit/sns, which makes its own topic, queue and policies.
import assert from "node:assert/strict";
import { SNSClient } from "@aws-sdk/client-sns";
import { SQSClient } from "@aws-sdk/client-sqs";
import { STSClient } from "@aws-sdk/client-sts";
import { MessageHandlerConfigBuilder } from "@message-queue-toolkit/core";
import { AbstractSnsPublisher, AbstractSnsSqsConsumer, SnsConsumerErrorResolver } from "@message-queue-toolkit/sns";
import { z } from "zod";

const endpoint = process.env.BOBBIN_URL;
const nothing = () => {};

/** @type {any} */
const dependencies = {
  snsClient: new SNSClient({ endpoint }),
  sqsClient: new SQSClient({ endpoint }),
  stsClient: new STSClient({ endpoint }),
  logger: { ...console, debug: nothing, child: () => dependencies.logger },
  errorReporter: { report: console.error },
  consumerErrorResolver: new SnsConsumerErrorResolver(),
  transactionObservabilityManager: { start: nothing, stop: nothing, addCustomAttributes: nothing },
};
const Paid = z.object({ id: z.string(), type: z.literal("paid"), timestamp: z.string() });
/** @typedef {z.infer<typeof Paid>} Order */
const shared = { messageTypeResolver: { messageTypePath: "type" }, handlerSpy: true };
const topic = { Name: "orders" };

let attempts = 0;

/** @extends {AbstractSnsSqsConsumer<Order, {}>} */
class Consumer extends AbstractSnsSqsConsumer {
  constructor() {
    /** @type {MessageHandlerConfigBuilder<Order, {}>} */
    const builder = new MessageHandlerConfigBuilder();
    const handlers = builder.addConfig(Paid, async () => (++attempts === 1 ? { error: "retryLater" } : { result: "success" })).build();
    const subscriptionConfig = { updateAttributesIfExists: true, Attributes: { FilterPolicy: '{"id":["1"]}', FilterPolicyScope: "MessageBody" } };
    const creationConfig = { topic, queue: { QueueName: "billing" }, queueUrlsWithSubscribePermissionsPrefix: "billing" };
    super(dependencies, { ...shared, handlers, subscriptionConfig, creationConfig }, {});
  }
}

/** @extends {AbstractSnsPublisher<Order>} */
class Publisher extends AbstractSnsPublisher {
  constructor() {
    super(dependencies, { ...shared, messageSchemas: [Paid], creationConfig: { topic, updateAttributesIfExists: true } });
  }
}

const consumer = new Consumer();
await consumer.start();
const publisher = new Publisher();
for (const id of ["2", "1"]) {
  await publisher.publish({ id, type: "paid", timestamp: new Date().toISOString() });
}
await consumer.handlerSpy.waitForMessageWithId("1", "consumed");
assert.equal(attempts, 2);
await consumer.close(true);
console.log("passed");
