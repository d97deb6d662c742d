// What a view leaves with its message, and what the model reads of that.

import type { Tool } from "../../shim/agent/tool.js";
import {
  fieldsOf,
  mapToolParts,
  type Message,
  notesOf,
  toolNameOf,
  toolNotesOf,
  type ViewNotes,
  withToolNotes,
} from "../../shim/message.js";
import { originOf, viewUriOf } from "./origin.js";

export function viewNotesOf(message: Message | undefined, toolCallId: string): ViewNotes {
  const views = fieldsOf(notesOf(message).views);
  return Object.hasOwn(views, toolCallId) ? fieldsOf(views[toolCallId]) : {};
}

/**
 * Adds each view's model context to its call's result. There it has no more authority than the
 * server's other words. No signature covers it, so only a tool that has a view gets one.
 */
export function withViewContexts(messages: Message[], tools: Map<string, Tool>): Message[] {
  return messages.map((message) => {
    if (!notesOf(message).views) return message;
    return mapToolParts(message, (part) => {
      const { context } = viewNotesOf(message, part.toolCallId);
      const { modelOutput } = toolNotesOf(part);
      const origin = originOf(tools.get(toolNameOf(part)));
      if (!context || !modelOutput || !origin || !viewUriOf(origin.info)) return part;
      const text = `${modelOutput.text}\n\nSince then, this tool's view in the user's page has reported:\n${context}`;
      return withToolNotes(part, { modelOutput: { ...modelOutput, text } });
    });
  });
}
