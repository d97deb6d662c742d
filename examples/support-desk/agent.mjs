import { createAgent, tool, ToolError } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { z } from "zod";

const ORDERS = { 1001: { item: "Kettle", euros: 49, status: "delivered" } };
const inputSchema = z.object({ order: z.string() });

function find(order) {
  if (!Object.hasOwn(ORDERS, order)) throw new ToolError(`There is no order ${order}.`);
  return ORDERS[order];
}

export function agentFor(userId, page) {
  return createAgent({
    // For a real model, set `model`, `baseURL` and `token`, and leave out `fetch`.
    model: "support-desk",
    baseURL: "http://mock.test/v1",
    fetch: mockModel(answer, { delayMs: 40 }),
    system: `You help customers with their orders. This one is on the page ${JSON.stringify(page)}.`,
    tools: {
      findOrder: tool({
        description: "Looks up an order",
        inputSchema,
        // Safe to run again if the server dies while it runs.
        idempotent: true,
        execute: ({ order }) => find(order),
      }),
      refund: tool({
        description: "Refunds an order",
        inputSchema,
        needsApproval: true,
        execute({ order }, { idempotencyKey }) {
          const { euros } = find(order);
          console.log(`Refund ${euros} euros to ${userId}, key ${idempotencyKey}`);
          return { refunded: euros };
        },
      }),
    },
  });
}

/** Plays the model. */
function answer({ body: { messages } }) {
  const { role, content } = messages.at(-1);
  const text = typeof content === "string" ? content : JSON.stringify(content);
  const order = /\d{4}/.exec(JSON.stringify(messages.findLast((one) => one.role === "user")))?.[0];
  if (role === "user" && order) return turn.toolCall("findOrder", { order });
  if (role === "tool" && text.includes("delivered")) {
    return turn.toolCall("refund", { order }, { text: "I found your kettle, and can refund it." });
  }
  if (role === "tool") {
    const isDone = text.includes("refunded");
    return turn.text(isDone ? "The money is on its way back." : "Nothing was refunded.");
  }
  const steps = Array.from(
    { length: 12 },
    (_, at) => `${at + 1}. This reply is still being written.`,
  );
  return turn.text(
    `Reload the page now, or open it in another browser.\n\n${steps.join("\n")}\n\nThen ask me to refund order 1001.`,
  );
}
