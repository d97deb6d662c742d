import { useAISDKRuntime } from "@assistant-ui/ai-sdk";
import {
  ActionBarPrimitive,
  AssistantRuntimeProvider,
  BranchPickerPrimitive,
  ComposerPrimitive,
  MessagePrimitive,
  ThreadPrimitive,
} from "@assistant-ui/react";
import { branching } from "guide";
import { useChat } from "millrace/react";
import { connect } from "millrace/remote";
import { createRoot } from "react-dom/client";

const threads = location.search === "?server" ? "server" : undefined;
const agent = connect({ protocol: "millrace", url: "/api/chat", threads });

function Call({ approval, respondToApproval }) {
  if (!approval || approval.approved !== undefined) return null;
  return <button onClick={() => respondToApproval({ approved: true })}>Approve</button>;
}

const Message = () => (
  <MessagePrimitive.Root>
    <MessagePrimitive.Parts components={{ tools: { Fallback: Call } }} />
    <ActionBarPrimitive.Edit>Edit</ActionBarPrimitive.Edit>
    <ActionBarPrimitive.Reload>Reload</ActionBarPrimitive.Reload>
    <BranchPickerPrimitive.Previous>Previous</BranchPickerPrimitive.Previous>
  </MessagePrimitive.Root>
);

const Composer = () => (
  <ComposerPrimitive.Root>
    <ComposerPrimitive.Input />
    <ComposerPrimitive.Cancel>Stop</ComposerPrimitive.Cancel>
  </ComposerPrimitive.Root>
);

function Chat() {
  const chat = useChat({ agent });
  const options = { cancelPendingToolCallsOnSend: !threads };
  const runtime = useAISDKRuntime(threads ? branching(chat) : chat, options);
  return (
    <AssistantRuntimeProvider runtime={runtime}>
      <ThreadPrimitive.Messages components={{ Message, EditComposer: Composer }} />
      <Composer />
    </AssistantRuntimeProvider>
  );
}

createRoot(document.querySelector("main")).render(<Chat />);
