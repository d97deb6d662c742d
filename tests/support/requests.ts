// What providers demand of a history, checked on the requests of all five dialects.

import { agentOn, DIALECTS } from "./agent.js";

const blocks = (content) => (typeof content === "string" ? [{ text: content }] : (content ?? []));

/** Each dialect's history as turns of `{role, items}`; an item is a text, a call or a result. */
const turnsIn = {
  "openai-chat": ({ messages }) =>
    messages.map(({ role, content, tool_calls = [], tool_call_id }) => ({
      role: role === "assistant" ? role : "user",
      items: tool_call_id
        ? [{ result: tool_call_id }]
        : [...blocks(content), ...tool_calls.map(({ id }) => ({ call: id }))],
    })),
  "openai-responses": ({ input }) =>
    input.map(({ type, role, call_id, content }) => {
      if (type === "function_call") return { role: "assistant", items: [{ call: call_id }] };
      if (type === "function_call_output") return { role: "user", items: [{ result: call_id }] };
      if (type === "reasoning") return { role: "assistant", items: [{ signature: true }] };
      return { role, items: blocks(content) };
    }),
  anthropic: ({ messages }) =>
    messages.map(({ role, content }) => ({
      role,
      items: blocks(content).map((block) => ({
        text: block.text,
        call: block.type === "tool_use" ? block.id : undefined,
        result: block.tool_use_id,
        signature: block.type === "thinking" ? (block.signature ?? "") : undefined,
      })),
    })),
  gemini: ({ contents }) =>
    contents.map(({ role, parts }) => ({
      role: role === "model" ? "assistant" : role,
      items: parts.map((part) => ({
        text: part.thoughtSignature ? undefined : part.text,
        call: part.functionCall?.name,
        result: part.functionResponse?.name,
      })),
    })),
  bedrock: ({ messages }) =>
    messages.map(({ role, content }) => ({
      role,
      items: content.map((block) => ({
        text: block.text,
        call: block.toolUse?.toolUseId,
        result: block.toolResult?.toolUseId,
      })),
    })),
};

/** Throws unless a provider of that dialect would take the body. */
export function checkRequest(dialect, body) {
  const demand = (holds, rule) => {
    if (!holds) throw new Error(`Invalid ${dialect} request, ${rule}: ${JSON.stringify(body)}`);
  };
  const turns = turnsIn[dialect](body);
  const mustAlternate = !dialect.startsWith("openai");
  const [open, ids] = [[], new Set()];
  let isAnswering = false;
  demand(turns[0]?.role === "user", "the first turn is not the user's");
  turns.forEach(({ role, items }, index) => {
    demand(items.length > 0, "a turn is empty");
    demand(!mustAlternate || role !== turns[index - 1]?.role, "roles do not alternate");
    for (const { text, call, result, signature } of items) {
      demand(text === undefined || text.trim(), "a text is blank");
      demand(signature !== "", "reasoning is unsigned");
      if (result) demand(open.shift() === result, "a result is out of order");
      else if (role === "user" || isAnswering) demand(open.length === 0, "a call has no result");
      isAnswering = !!result;
      if (!call) continue;
      demand(
        (dialect === "openai-chat" ? /^.{1,40}$/ : /^[\w-]{1,64}$/).test(call),
        "a call id does not fit",
      );
      demand(dialect === "gemini" || ids.size < ids.add(call).size, "a call id repeats");
      open.push(call);
    }
  });
  demand(open.length === 0, "a call has no result");
  const hasCalls = turns.some(({ items }) => items.some((item) => item.call));
  demand(dialect !== "bedrock" || !hasCalls || body.toolConfig, "there are calls but no tools");
}

/** Sends one more message after this history in each dialect, and checks the request. */
export async function expectValidRequests(messages) {
  for (const dialect of DIALECTS) {
    let body;
    const fetch = (_, init) => {
      body = init.body;
      run.abort();
      return new Promise(() => {});
    };
    const tools = { any: { inputSchema: { type: "object" } } };
    const run = agentOn(fetch, { dialect, tools }).stream("Go on", { messages });
    await run.result;
    checkRequest(dialect, JSON.parse(body));
  }
}
