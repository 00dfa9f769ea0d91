// Receives pushes, and checks each with the library that receivers use for its kind.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { SNS } from "@aws-sdk/client-sns";
import { Webhook } from "standardwebhooks";

const Validator = createRequire(import.meta.url)("sns-validator");
const url = process.env.BOBBIN_URL ?? "";

const receiver = createServer().listen(0, "127.0.0.1");
await once(receiver, "listening");
const hook = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (receiver.address()).port}/`;

/**
 * Returns the request that an action causes.
 * @param {() => Promise<unknown>} action
 */
async function pushedBy(action) {
  const [[request, response]] = await Promise.all([once(receiver, "request"), action()]);
  const body = await text(request);
  response.end();
  return { body, headers: request.headers };
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} body
 * @returns {Promise<any>}
 */
async function native(method, path, body) {
  const headers = { Authorization: `Bearer ${process.env.BOBBIN_KEY}`, "Content-Type": "application/json" };
  const reply = await fetch(`${url}/v1/spools/default${path}`, { method, headers, body: JSON.stringify(body) });
  assert.ok(reply.ok, reply.statusText);
  return reply.text();
}

const webhook = new Webhook(JSON.parse(await native("PUT", "/queues/hooks", { push: { url: hook } })).settings.push.secret);
const { body, headers } = await pushedBy(() => native("POST", "/queues/hooks/send", { name: "Zoë" }));
assert.deepEqual(webhook.verify(body, headers), { name: "Zoë" });
assert.throws(() => webhook.verify(`${body} `, headers), /signature/);

const sns = new SNS({ endpoint: url });
const validator = new Validator(new RegExp(`^${new URL(url).host}$`));
const validate = promisify(validator.validate.bind(validator));
for (const SignatureVersion of ["1", "2"]) {
  const { TopicArn } = await sns.createTopic({ Name: `signed${SignatureVersion}`, Attributes: { SignatureVersion } });
  const asked = await validate((await pushedBy(() => sns.subscribe({ TopicArn, Protocol: "http", Endpoint: hook }))).body);
  assert.ok((await fetch(asked.SubscribeURL)).ok);
  const told = await validate((await pushedBy(() => sns.publish({ TopicArn, Subject: "Hi", Message: "Zoë\n<&>" }))).body);
  assert.deepEqual([told.Message, told.SignatureVersion], ["Zoë\n<&>", SignatureVersion]);
  await assert.rejects(validate({ ...told, Message: "forged" }), /invalid/);
}
receiver.close();
receiver.closeAllConnections();
console.log("passed");
