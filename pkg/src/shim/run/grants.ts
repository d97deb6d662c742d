import { isToolPart, type Message, toolNameOf, toolNotesOf, type ToolPart } from "../message.js";
import { historyFold } from "./fold.js";

/** The calls that the user approved with `always`, oldest first. */
export const grantedCallsIn: (messages: readonly Message[]) => readonly ToolPart[] = historyFold<
  ToolPart[]
>([], (before, { parts }) => {
  const granted = parts.filter(isToolPart).filter((part) => toolNotesOf(part).always);
  return granted.length > 0 ? [...before, ...granted] : before;
});

/** The tools that the user has said may always run. */
export function grantsIn(messages: readonly Message[]): string[] {
  return grantedCallsIn(messages).map(toolNameOf);
}
