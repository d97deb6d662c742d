import type { Message } from "millrace";
import { memo } from "react";

/** A message keeps its identity until it changes, so only the streaming one renders again. */
export const MessageView = memo(function MessageView({ message }: { message: Message }) {
  return (
    <article className={message.role} aria-label={message.role}>
      {message.parts.map((part, index) => (
        <PartView key={index} part={part} />
      ))}
      {message.status === "incomplete" && <small>This reply did not finish.</small>}
    </article>
  );
});

function PartView({ part }: { part: Message["parts"][number] }) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "reasoning") return <p className="reasoning">{part.text}</p>;
  if (!("toolCallId" in part)) return null;

  const name = "toolName" in part ? part.toolName : part.type.replace("tool-", "");
  return (
    <div className="tool" data-state={part.state}>
      <code>
        <b>{name}</b> {JSON.stringify(part.input)}
      </code>
      {part.state === "output-available" && <code>→ {JSON.stringify(part.output)}</code>}
      {part.state === "output-error" && <code>→ {part.errorText}</code>}
    </div>
  );
}
