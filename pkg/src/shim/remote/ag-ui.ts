// Requests to an AG-UI agent, which takes the whole conversation in its own message format.

import type { RemoteEffect } from "../../../generated/types.js";
import { platformFetch } from "../http/large-body.js";
import { describe } from "../local/schema.js";
import { withFileNotes } from "../files/places.js";
import {
  type FilePart,
  isToolPart,
  type Message,
  type MessagePart,
  textOf,
  toolNameOf,
  toolNotesOf,
  type ToolPart,
} from "../message.js";
import { randomId } from "../random.js";
import { isOpen } from "../run/call-state.js";
import { type HistoryWriter, historyWriter } from "./body.js";
import { showHistory } from "./history.js";
import {
  conversationIdOf,
  hasNothingToJoin,
  type Planner,
  selectionOf,
  takenIdsOf,
} from "./turns.js";

/** What the decoder keeps under `agui` in a part's provider metadata. */
interface Origin {
  messageId?: string;
  encryptedValue?: string;
  resultId?: string;
  /** Of the sub-agent that made the call. */
  subagentRunId?: string;
  /** As sent, where the part's `input` or `output` would not give the same text back. */
  arguments?: string;
  content?: unknown;
  /** The call stands for an interrupt, and is none of the agent's. */
  isInterrupt?: boolean;
}

interface WireMessage {
  id: string;
  role: string;
  content?: unknown;
  toolCalls?: object[];
  [field: string]: unknown;
}

export const writeAgUiMessages: HistoryWriter = historyWriter((message) =>
  toWire(withFileNotes(message)),
);

export const agUi: Planner = (activeRun, options, body) => {
  if (hasNothingToJoin(activeRun)) return undefined;
  const { messages, appState } = activeRun.display.read();
  const isStateShown = appState !== undefined;
  const state = isStateShown ? appState : ((body as { state?: unknown }).state ?? {});
  const interrupted = activeRun.resumed ?? messages.at(-2);
  const resume = interrupted?.parts.filter(isToolPart).flatMap(answerToInterrupt) ?? [];
  const tools = Object.entries(options.tools ?? {}).map(([name, tool]) => ({
    name,
    description: tool.description ?? "",
    parameters: tool.jsonSchema ?? describe(tool.inputSchema, `tools.${name}.inputSchema`),
  }));
  const plan = {
    setup: {
      state,
      isStateShown,
      takenIds: takenIdsOf(activeRun),
      pageTools: tools.map((it) => it.name),
    },
    onHistory: (history: RemoteEffect & { effect: "history" }) =>
      showHistory(activeRun.display, history, activeRun.messageId),
    body: {
      protocolVersion: "1.0",
      threadId: conversationIdOf(activeRun),
      tools,
      context: [],
      forwardedProps: selectionOf(activeRun),
      ...body,
      runId: activeRun.runId,
      state,
      messages: writeAgUiMessages(messages),
      ...(resume.length > 0 && { resume }),
    },
  };
  if (activeRun.resumed || !interrupted?.parts.some(isGraphInterrupt)) return plan;
  // LangGraph reads no new message in a post that answers an interrupt, and none while one waits.
  const cancel = {
    ...plan.body,
    runId: randomId(),
    messages: messages.slice(0, -1).flatMap(toWire),
  };
  return {
    ...plan,
    body: { ...plan.body, resume: undefined },
    async fetch(url, init) {
      const { fetch: send = platformFetch() } = options;
      const cancelled = await send(url, { ...init, body: JSON.stringify(cancel) });
      if (!cancelled.ok) return cancelled;
      await cancelled.body?.pipeTo(new WritableStream());
      return send(url, init);
    },
  };
};

function isGraphInterrupt(part: MessagePart): boolean {
  const interrupt = isToolPart(part) && toolNotesOf(part).suspension?.payload;
  return !!(interrupt as { metadata?: { langgraph?: object } })?.metadata?.langgraph;
}

function answerToInterrupt(part: ToolPart): object[] {
  const interruptId = toolNotesOf(part).suspension?.id;
  if (!interruptId) return [];
  if (part.state === "output-error") return [{ interruptId, status: "cancelled" }];
  const { approval, output } = part;
  const payload = approval ? { approved: approval.approved, reason: approval.reason } : output;
  return [{ interruptId, status: "resolved", payload }];
}

function toWire({ id, role, parts }: Message): WireMessage[] {
  if (role !== "assistant") return [{ id, role, content: contentOf(parts) }];
  const wire: WireMessage[] = [];
  /** Finds or adds the assistant message with this id. */
  const reply = (id: string): WireMessage => {
    const known = wire.find((message) => message.id === id && message.role === role);
    return known ?? (wire[wire.push({ id, role }) - 1] as WireMessage);
  };
  const results: WireMessage[] = [];
  parts.forEach((part, index) => {
    const { messageId, encryptedValue, ...origin } = originOf(part);
    const ownId = messageId ?? `${id}-${index}`;
    if (!isToolPart(part) || !wire.some((message) => message.id === messageId)) {
      // A result follows the message that holds its call.
      wire.push(...results.splice(0));
    }
    if (part.type === "text") {
      Object.assign(reply(ownId), { content: part.text, encryptedValue });
    } else if (part.type === "reasoning") {
      wire.push({ id: ownId, role: "reasoning", content: part.text, encryptedValue });
    } else if (part.type === "steering-message") {
      wire.push({ id: part.id, role: "user", content: contentOf(part.parts) });
    } else if (isToolPart(part) && !origin.isInterrupt) {
      const { toolCallId } = part;
      const call = {
        name: toolNameOf(part),
        arguments: origin.arguments ?? JSON.stringify(part.input ?? {}),
      };
      const { subagentRunId } = origin;
      const holder = Object.assign(reply(messageId ?? toolCallId), { subagentRunId });
      (holder.toolCalls ??= []).push({
        id: toolCallId,
        type: "function",
        function: call,
        encryptedValue,
      });
      if (isOpen(part) || (part.approval && toolNotesOf(part).suspension)) return;
      // The graph ends its interrupted call by itself, and would get two results.
      if (toolNotesOf(part).closed && parts.some(isGraphInterrupt)) return;
      const error = part.state === "output-denied" ? "The user declined the call." : part.errorText;
      const output = error ?? part.output;
      const content =
        origin.content ?? (typeof output === "string" ? output : JSON.stringify(output));
      results.push({
        id: origin.resultId ?? `${toolCallId}-result`,
        role: "tool",
        toolCallId,
        content,
        error,
        subagentRunId,
      });
    }
  });
  return [...wire, ...results];
}

function originOf(part: MessagePart): Origin {
  const metadata = isToolPart(part)
    ? part.callProviderMetadata
    : "providerMetadata" in part && part.providerMetadata;
  return ((metadata || undefined)?.agui as Origin | undefined) ?? {};
}

function contentOf(parts: MessagePart[]): unknown {
  if (!parts.some((part) => part.type === "file")) return textOf({ parts });
  return parts.flatMap((part): object[] => {
    if (part.type === "file") return [mediaOf(part)];
    return part.type === "text" ? [{ type: "text", text: part.text }] : [];
  });
}

function mediaOf({ mediaType: mimeType, url }: FilePart): object {
  const prefix = /^data:[^,]*;base64,/.exec(url)?.[0];
  return {
    type: /^(image|audio|video)\//.exec(mimeType)?.[1] ?? "document",
    source: { type: prefix ? "data" : "url", value: url.slice(prefix?.length), mimeType },
  };
}
