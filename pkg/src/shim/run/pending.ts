// A pause is only data in the messages. These functions read it, answer it and cancel it.

import type { IncompleteReason, Pending } from "../../../generated/types.js";
import { check, fatal, messageOf } from "../error.js";
import {
  allToolParts,
  isToolPart,
  mapToolParts,
  type Message,
  type MessagePart,
  toolNameOf,
  toolNotesOf,
  type ToolPart,
  withNotes,
  withToolNotes,
} from "../message.js";
import { uniqueBy } from "../unique.js";
import { callStateOf, closeCall, isOpen, waitsForUser } from "./call-state.js";
import type { Reply } from "./types.js";

export function pendingOf(message: Message | undefined): Pending[] {
  const open = (message?.parts ?? []).filter(isToolPart).filter(isOpen);
  return open.flatMap((part): Pending[] => {
    const state = callStateOf(part, message);
    if (!waitsForUser(state)) return pendingOf(childOf(part));
    const kind = state === "needs-approval" ? "approval" : "question";
    const { toolCallId, input } = part;
    const id = kind === "approval" ? (part.approval?.id ?? toolCallId) : toolCallId;
    const { approver, deferred } = toolNotesOf(part);
    const other = kind === "approval" ? approver && { approver } : deferred && { deferred };
    return [{ kind, id, toolCallId, toolName: toolNameOf(part), input, ...other }];
  });
}

/** Returns `messages` itself if every reply is a repeat. */
export function applyReplies(messages: Message[], replies: readonly Reply[]): Message[] {
  if (replies.length === 0) return messages;
  const last = messages.at(-1) as Message;
  const parts = [...(last?.parts ?? [])];
  const calls = new Map(allToolParts(messages).map((part) => [part.toolCallId, part]));
  // A reply reads only the parts that hold its call, so that many replies take linear time.
  const holders = new Map<string, number[]>();
  parts.forEach((part, at) => {
    for (const { toolCallId } of allToolParts([{ ...last, parts: [part] }])) {
      holders.set(toolCallId, [...(holders.get(toolCallId) ?? []), at]);
    }
  });
  const partsAt = (places: number[]): Message => ({
    ...last,
    parts: places.map((at) => parts[at] as MessagePart),
  });

  const firsts = uniqueBy(replies, (reply) => reply?.toolCallId);
  // `always` answers the tool's other calls too, but must not overrule an answer given to one.
  const rank = (reply: Reply): number => Number(!!(reply as { always?: boolean })?.always);
  for (const reply of firsts.sort((a, b) => rank(a) - rank(b))) {
    const id = reply?.toolCallId;
    const [part, own = []] = [calls.get(id), holders.get(id)];
    if (!part) throw fatal("invalid_options", `There is no call with the id "${id}".`);
    const call = pendingOf(partsAt(own)).find(({ toolCallId }) => toolCallId === id);
    const approved = "approved" in reply ? reply.approved : undefined;
    // An approved call of a client-side tool waits again, for its output.
    if (!call || (toolNotesOf(part).wasApproved && approved !== undefined)) continue;
    if (call.kind === "approval") {
      check(typeof approved === "boolean", "approved", "true or false for an approval");
    } else {
      check(approved === undefined, "output", "given for a question, not `approved`");
    }
    const places = rank(reply) ? [...parts.keys()] : own;
    answer(partsAt(places), reply).parts.forEach((one, at) => (parts[places[at] as number] = one));
  }
  const isSame = parts.every((part, at) => part === last.parts[at]);
  return isSame ? messages : [...messages.slice(0, -1), { ...last, parts }];
}

/** Closes a message whose run is gone, giving each open call a result. */
export function abandon(message: Message, reason: IncompleteReason): Message {
  const parts = message.parts.map((part): MessagePart => {
    if (isToolPart(part)) return closeCall(part, message);
    return "state" in part && part.state === "streaming" ? { ...part, state: "done" } : part;
  });
  const checked = parts.filter((part) => !("unchecked" in part));
  return withNotes({ ...message, status: "incomplete", parts: checked }, { reason });
}

/** The history as it must be before a new message: with nothing left waiting. */
export function withoutPending(messages: Message[]): Message[] {
  const last = messages.at(-1);
  const isUnfinished =
    last?.status === "waiting" ||
    last?.status === "running" ||
    last?.parts.some((part) => isToolPart(part) && part.state === "approval-responded");
  if (!last || !(isUnfinished || pendingOf(last).length > 0)) return messages;
  return [...messages.slice(0, -1), abandon(last, "aborted")];
}

/** The last message of a paused sub-agent. */
export function childOf(part: ToolPart): Message | undefined {
  return callStateOf(part) === "paused" ? toolNotesOf(part).messages?.at(-1) : undefined;
}

function answer(message: Message, reply: Reply): Message {
  const target = message.parts.filter(isToolPart).find((p) => p.toolCallId === reply.toolCallId);
  const grant =
    "approved" in reply && reply.approved && reply.always && target && toolNameOf(target);

  return mapToolParts(message, (part) => {
    const isAsking = callStateOf(part) === "needs-approval";
    if (isAsking && (part === target || toolNameOf(part) === grant)) {
      const { approved, reason, input } = reply as Extract<Reply, { approved: boolean }>;
      const approval = { ...part.approval, approved, ...(reason && { reason: messageOf(reason) }) };
      let answered = { ...part, state: "approval-responded", approval } as ToolPart;
      if (approved && part === target && input !== undefined) {
        answered = withToolNotes(answered, { correction: JSON.parse(JSON.stringify(input)) });
      }
      return grant ? withToolNotes(answered, { always: true }) : answered;
    }
    if (part === target) {
      const { output, errorText } = reply as { output?: unknown; errorText?: string };
      const result =
        errorText === undefined
          ? { state: "output-available", output: JSON.parse(JSON.stringify(output) ?? "null") }
          : { state: "output-error", errorText: messageOf(errorText) };
      return withToolNotes({ ...part, ...result } as ToolPart, { replied: true });
    }
    const child = !target && childOf(part);
    const answered = child && answer(child, reply);
    if (!answered || answered === child) return part;
    const transcript = toolNotesOf(part).messages as Message[];
    return withToolNotes(part, { messages: [...transcript.slice(0, -1), answered] });
  });
}
