// Makes an invoice for each order, over plain HTTP and with no package to install.
//
//   bobbin queue create orders && bobbin queue create invoices
//   bobbin send orders '{"customer": "ann", "cents": 1200}'
//   node docs/examples/worker.mjs
//
// It reads BOBBIN_URL and BOBBIN_KEY, and with --until-empty exits once no order is ready.

/** @typedef {{lease: string, body?: string, headers?: Record<string, string>, headerTypes?: Record<string, string>}} Message */

const spool = `${process.env.BOBBIN_URL ?? "http://127.0.0.1:9324"}/v1/spools/default`;

/**
 * @param {string} path
 * @param {string} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<{messages?: Message[]}>}
 */
async function post(path, body, headers = {}) {
  if (process.env.BOBBIN_KEY) headers.Authorization = `Bearer ${process.env.BOBBIN_KEY}`;
  const reply = await fetch(spool + path, { method: "POST", body, headers });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${path}: ${text}`);
  return JSON.parse(text || "{}");
}

/** @param {Message} message */
async function handle({ lease, body, headers, headerTypes }) {
  let order;
  try {
    order = JSON.parse(body ?? "");
  } catch (error) {
    // No retry would help.
    return post("/fail", `not an order: ${error}`, { "Spooler-Lease": lease });
  }
  if (order.onHold) {
    // A release counts no attempt.
    return post("/release", "", { "Spooler-Lease": lease, "Spooler-Delay-Seconds": "3600" });
  }
  // The invoice is sent exactly if the order is acked. Its headers carry the trace on.
  const invoice = { queue: "invoices", body: `${order.customer} owes ${order.cents}`, headers, headerTypes };
  return post("/commit", JSON.stringify({ ack: [lease], send: [invoice] }));
}

// A signal lets the orders in hand finish.
let stopping = false;
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => (stopping = true));

while (!stopping) {
  const { messages = [] } = await post("/queues/orders/recv-batch?max=10&waitSeconds=1");
  await Promise.all(
    messages.map((message) =>
      handle(message).catch((error) => post("/nack", String(error), { "Spooler-Lease": message.lease, "Bobbin-Delay-Seconds": "10" })),
    ),
  );
  if (messages.length === 0 && process.argv.includes("--until-empty")) break;
}
