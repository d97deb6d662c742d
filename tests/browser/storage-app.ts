// A page whose chat the tests drive through `window`. Its model and tools are on the test's server.

import { createAgent, createChat, tool } from "millrace";
import { connect } from "millrace/remote";
import { checkStorage, indexedDBStorage } from "millrace/storage";
import { askUser } from "millrace/tools";

import { researchAgent } from "../tasks/research-agent.mjs";

const query = new URLSearchParams(location.search);
if (query.has("noLocks")) delete Navigator.prototype.locks;

const remoteTool = (name, fields = {}) =>
  tool({
    inputSchema: { type: "object" },
    async execute(_, { toolCallId, idempotencyKey, signal }) {
      const body = JSON.stringify({ name, toolCallId, idempotencyKey });
      return (await fetch("/tool", { method: "POST", body, signal })).text();
    },
    ...fields,
  });

const local = createAgent({
  model: "test",
  baseURL: "/v1",
  tools: {
    pay: remoteTool("pay", { needsApproval: true }),
    mail: remoteTool("mail"),
    look: remoteTool("look", { idempotent: true }),
    ask: askUser(),
  },
});
const agent = query.has("backend")
  ? connect({ protocol: "ai-sdk", url: "/api" })
  : query.has("research")
    ? researchAgent("")
    : local;
const chat = createChat({ agent, storage: indexedDBStorage(), resume: query.has("resume") });
const errors = [];
chat.subscribe(({ storageError }) => storageError && errors.push(storageError.message));

Object.assign(window, { chat, errors, checkStorage, indexedDBStorage });
