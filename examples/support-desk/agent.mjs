import { createAgent, tool } from "millrace";
import { mockModel } from "millrace/testing";
import { z } from "zod";
import { playModel } from "./script.mjs";

const inputSchema = z.object({ order: z.string() });

/** `thread` is the one that this agent answers in. */
export function agentFor(customer, thread, orders) {
  return createAgent({
    // For a real model, set `model`, `baseURL` and `token`, and leave out `fetch`.
    model: "support-desk",
    baseURL: "http://mock.test/v1",
    fetch: mockModel(playModel, { delayMs: 40 }),
    system: "You help customers with their orders.",
    // Each tool is `idempotent`: safe to run again if the server dies while it runs.
    tools: {
      findOrder: tool({
        description: "Looks up an order",
        inputSchema,
        idempotent: true,
        execute: ({ order }) => orders.find(customer, order),
      }),
      refund: tool({
        description: "Refunds an order",
        inputSchema,
        idempotent: true,
        needsApproval: true,
        execute: ({ order }, { idempotencyKey }) => orders.refund(customer, order, idempotencyKey),
      }),
      giveVoucher: tool({
        description: "Gives the customer a voucher",
        inputSchema: z.object({ euros: z.number().positive() }),
        idempotent: true,
        approver: "supervisor",
        execute: ({ euros }, { idempotencyKey, approvedBy }) => ({
          code: idempotencyKey,
          worth: euros,
          grantedBy: approvedBy.name,
        }),
      }),
      remind: tool({
        description: "Has you come back to the customer later",
        inputSchema: z.object({ seconds: z.number().min(1) }),
        idempotent: true,
        async execute({ seconds }, { idempotencyKey }) {
          const at = Date.now() + seconds * 1000;
          const text = "Reminder: ask the customer whether all is well.";
          await thread.send(text, { at, hidden: true, key: idempotencyKey });
          return "The reminder is set.";
        },
      }),
      callPerson: tool({
        description: "Hands the conversation to a member of staff",
        inputSchema: z.object({}),
        idempotent: true,
        async execute() {
          await thread.setAutoReply(false);
          return "A person will take over.";
        },
      }),
    },
  });
}
