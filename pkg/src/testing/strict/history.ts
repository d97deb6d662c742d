// What providers demand of a history.

import type { Json, MockRequest } from "../request.js";
import type { ModelRules } from "./models.js";
import { refuseIf } from "./refusal.js";

interface Item {
  text?: string;
  /** The id of a call, or in Gemini its name. */
  call?: string;
  result?: string;
  /** Empty for thinking that has none. */
  signature?: string;
}

interface HistoryTurn {
  role: string;
  items: Item[];
}

const blocks = (content: Json): Json[] =>
  typeof content === "string" ? [{ text: content }] : (content ?? []);

const turnsIn: Record<MockRequest["dialect"], (body: Json) => HistoryTurn[]> = {
  "openai-chat": ({ messages = [] }) =>
    messages.map(({ role, content, tool_calls = [], tool_call_id }: Json) => ({
      role: role === "assistant" ? role : "user",
      items: tool_call_id
        ? [{ result: tool_call_id }]
        : [...blocks(content), ...tool_calls.map(({ id }: Json) => ({ call: id }))],
    })),
  "openai-responses": ({ input = [] }) =>
    (typeof input === "string" ? [{ role: "user", content: input }] : input).map(
      ({ type, role, call_id, content }: Json) => {
        if (type === "function_call") return { role: "assistant", items: [{ call: call_id }] };
        if (type === "function_call_output") return { role: "user", items: [{ result: call_id }] };
        if (!role) return { role: "assistant", items: [{}] };
        return { role: role === "assistant" ? role : "user", items: blocks(content) };
      },
    ),
  anthropic: ({ messages = [] }) =>
    messages.map(({ role, content }: Json) => ({
      role,
      items: blocks(content).map((block) => ({
        text: block.text,
        call: block.type === "tool_use" ? block.id : undefined,
        result: block.type === "tool_result" ? block.tool_use_id : undefined,
        signature: block.type === "thinking" ? (block.signature ?? "") : undefined,
      })),
    })),
  gemini: ({ contents = [] }) =>
    contents.map(({ role = "user", parts }: Json) => ({
      role: role === "model" ? "assistant" : role,
      items: blocks(parts).map((part) => ({
        text: part.thoughtSignature ? undefined : part.text,
        call: part.functionCall?.name,
        result: part.functionResponse?.name,
      })),
    })),
  bedrock: ({ messages = [] }) =>
    messages.map(({ role, content }: Json) => ({
      role,
      items: blocks(content).map(({ text, toolUse, toolResult, reasoningContent }) => ({
        text,
        call: toolUse?.type ? undefined : toolUse?.toolUseId,
        result: role === "user" ? toolResult?.toolUseId : undefined,
        signature:
          reasoningContent?.reasoningText && (reasoningContent.reasoningText.signature ?? ""),
      })),
    })),
};

export function checkHistory({ dialect, body }: MockRequest, model: ModelRules | undefined): void {
  const turns = turnsIn[dialect](body);
  const isOpenAi = dialect.startsWith("openai");
  const usualId = dialect === "openai-chat" ? /^.{1,40}$/ : /^[\w-]{1,64}$/;
  const idPattern = model?.maker === "Mistral" ? /^[a-z\d]{9}$/i : usualId;
  const unanswered = [] as string[];
  const ids = new Set<string>();
  let isAnswering = false;
  // OpenAI takes a history that opens with the assistant's greeting.
  refuseIf(
    !isOpenAi && turns[0]?.role !== "user",
    "messages.0: The first turn must be the user's.",
  );
  turns.forEach(({ role, items }, index) => {
    const check = (isRefused: unknown, rule: string): void =>
      refuseIf(isRefused, `messages.${index}: ${rule}`);
    check(items.length === 0, "A turn must not be empty.");
    check(!isOpenAi && role === turns[index - 1]?.role, "Roles must alternate.");
    for (const { text, call, result, signature } of items) {
      check(text?.trim() === "", "Text must not be blank.");
      check(signature === "", "thinking.signature: Field required");
      if (result) check(unanswered.shift() !== result, `The result ${result} is out of order.`);
      else if (role === "user" || isAnswering) check(unanswered[0], "A call has no result.");
      isAnswering = !!result;
      if (!call) continue;
      check(!idPattern.test(call), `The call id ${call} is not valid.`);
      check(dialect !== "gemini" && ids.has(call), `The call id ${call} is not unique.`);
      ids.add(call);
      unanswered.push(call);
    }
  });
  refuseIf(unanswered[0], `messages.${turns.length - 1}: A call has no result.`);
  const firstCallIn = ({ parts }: Json): Json => blocks(parts).find((part) => part.functionCall);
  refuseIf(
    model?.signsCalls &&
      body.contents?.map(firstCallIn).some((part: Json) => part && !part.thoughtSignature),
    "Function call is missing a thought_signature in functionCall parts.",
  );
  refuseIf(
    dialect === "bedrock" && ids.size > 0 && !body.toolConfig,
    "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
  );
}

/**
 * What a signature made in answer to this request is bound to: a hash of the system text, the
 * tools and the first `count` messages. The mock writes it into the signature, and so keeps no state.
 */
export function prefixOf({ body }: MockRequest, count?: number): string {
  const prefix = [body.system, body.tools ?? body.toolConfig?.tools, body.messages.slice(0, count)];
  // Cache marks move on with each request, and are no part of it.
  const text = JSON.stringify(prefix, (key, value: Json) => {
    if (Array.isArray(value)) return value.filter((block) => !block?.cachePoint);
    return key === "cache_control" ? undefined : value;
  });
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return ` bound to ${(hash >>> 0).toString(36)}`;
}

export function checkBinding(request: MockRequest): void {
  const { thinking } = request.body.additionalModelRequestFields ?? request.body;
  if (thinking?.block_binding?.prefix_mismatch_behavior === "drop_block") return;
  turnsIn[request.dialect](request.body).forEach(({ items }, index) => {
    // Other signatures, such as those of a recording, are taken on trust.
    const own = items
      .map(({ signature = "" }) => signature)
      .filter((it) => it.startsWith(btoa("mock sign")));
    for (const signature of own.map((encoded) => atob(encoded))) {
      refuseIf(
        signature.includes(" bound to ") && !signature.endsWith(prefixOf(request, index)),
        `messages.${index}.content.0: Invalid \`signature\` in \`thinking\` block. ` +
          "The block is bound to a different conversation.",
      );
    }
  });
}
