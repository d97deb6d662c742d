import { isToolPart, type Message, toolNameOf, toolNotesOf } from "../message.js";
import { historyFold } from "./fold.js";

/** The tools that the user has said may always run. */
export const grantsIn: (messages: readonly Message[]) => readonly string[] = historyFold<
  readonly string[]
>([], (before, { parts }) => {
  const granted = parts.filter(isToolPart).filter((part) => toolNotesOf(part).always);
  return granted.length > 0 ? [...before, ...granted.map(toolNameOf)] : before;
});
