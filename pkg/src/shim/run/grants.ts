import { isToolPart, type Message, toolNameOf, toolNotesOf } from "../message.js";

/** The tools that the user has said may always run. */
export function grantsIn(messages: readonly Message[]): string[] {
  const calls = messages.flatMap((message) => message.parts.filter(isToolPart));
  return calls.filter((part) => toolNotesOf(part).always).map(toolNameOf);
}
