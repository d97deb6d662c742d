import { isToolPart, type MessagePart, toolNotesOf } from "../message.js";

/** Whether `filesIn` would find any. The code for files is downloaded only if so. */
export function holdsFiles({ parts }: { parts: MessagePart[] }): boolean {
  return parts.some((part) => {
    if (isToolPart(part)) return !!toolNotesOf(part).modelOutput?.files?.length;
    return part.type === "file" || (part.type === "steering-message" && holdsFiles(part));
  });
}
