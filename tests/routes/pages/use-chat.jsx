// A plain page around the guide's hook.
import { lastAssistantMessageIsCompleteWithApprovalResponses as sendAutomaticallyWhen } from "ai";
import { useSupportChat } from "guide";
import { createRoot } from "react-dom/client";

function Chat() {
  const { messages, error, sendMessage, addToolApprovalResponse, stop } = useSupportChat("t", {
    sendAutomaticallyWhen,
  });
  const draw = (part, index) =>
    part.state === "approval-requested" ? (
      <button
        key={index}
        onClick={() => addToolApprovalResponse({ id: part.approval.id, approved: true })}
      >
        Approve
      </button>
    ) : (
      <p key={index}>{part.text}</p>
    );
  return (
    <form action={(form) => void sendMessage({ text: form.get("text") })}>
      <input name="text" />
      <input type="button" value="Stop" onClick={stop} />
      {error && <p role="alert">{error.message}</p>}
      <fieldset onClick={(event) => event.preventDefault()}>
        {messages.map(({ id, parts }) => (
          <div key={id}>{parts.map(draw)}</div>
        ))}
      </fieldset>
    </form>
  );
}

createRoot(document.querySelector("main")).render(<Chat />);
