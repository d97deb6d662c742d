import type { Chat as Store } from "millrace";
import { useChat } from "millrace/react";
import { Markdown, useComposer, useFollow } from "millrace/react/ui";
import { memo } from "react";
import { agent, textOf, type TripMessage, type TripPart } from "./agent.js";

export function Chat() {
  const { chat, messages, queue, removeQueued } = useChat<TripMessage>({ agent });
  const { ref, isFollowing, follow } = useFollow();
  const composer = useComposer(chat, { onSend: follow });

  return (
    <>
      <ol ref={ref} tabIndex={0}>
        {messages.map(({ id, role, parts }) => (
          <li key={id} className={role}>
            {parts.map((part, index) => (
              <Part key={index} part={part} chat={chat} />
            ))}
          </li>
        ))}
      </ol>
      <div className="chips">
        {!isFollowing && <button onClick={follow}>Latest</button>}
        {queue.map((message) => (
          <button key={message.id} onClick={() => removeQueued(message.id)}>
            Queued: {textOf(message)} ×
          </button>
        ))}
        {composer.files.map((file, index) => (
          <button key={index} onClick={() => composer.detach(file)}>
            {file.name} ×
          </button>
        ))}
      </div>
      <form {...composer.formProps} {...composer.dropProps}>
        <textarea {...composer.fieldProps} aria-label="Message" rows={1} />
        <button type="button" onClick={() => composer.pickFiles()}>
          Attach
        </button>
        <button className="primary">Send</button>
      </form>
    </>
  );
}

const Part = memo(({ part, chat }: { part: TripPart; chat: Store<TripMessage> }) => {
  switch (part.type) {
    case "text":
      return <Markdown text={part.text} streaming={part.state === "streaming"} />;
    case "file":
      return <p>{part.filename}</p>;
    case "tool-plan":
      return (
        <div className="card">
          <b>A day in {part.input?.city}</b>
          {part.input?.stops?.map((stop, index) => (
            <p key={index}>{stop}</p>
          ))}
          {part.errorText && <p>{part.errorText}</p>}
          {part.output && <b>€{part.output.euros}</b>}
        </div>
      );
    case "tool-book": {
      const answer = (approved: boolean) =>
        part.approval && chat.addToolApprovalResponse({ id: part.approval.id, approved });
      return (
        <div className="card">
          <b>Book for €{part.input?.euros}?</b>
          {part.state === "approval-requested" && (
            <div className="chips">
              <button onClick={() => answer(true)}>Approve</button>
              <button onClick={() => answer(false)}>Deny</button>
            </div>
          )}
          {part.state === "output-denied" && <p>Denied</p>}
          {part.errorText && <p>{part.errorText}</p>}
          {part.output && <p>{part.output.code}</p>}
        </div>
      );
    }
  }
});
