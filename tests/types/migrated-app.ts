// Compiled, and never run: an app that came from the AI SDK keeps its types and helpers.

import {
  type ChatStatus,
  convertToModelMessages,
  type FileUIPart,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from "ai";
import type { Message } from "millrace";
import { useChat } from "millrace/react";
import { connect } from "millrace/remote";
import { expectTypeOf } from "vitest";

type Mine = UIMessage<
  { sentAt: number },
  { note: { text: string } },
  { weather: { input: { city: string }; output: { celsius: number } } }
>;
declare const stored: UIMessage[];
declare const files: FileUIPart[];

const agent = connect({ protocol: "ai-sdk", url: "/api/chat" });

expectTypeOf<Message>().toExtend<UIMessage>();
expectTypeOf<UIMessage>().toExtend<Message>();

const plain = useChat({ agent });
expectTypeOf(plain.status).toExtend<ChatStatus>();
plain.setMessages(stored);
void plain.sendMessage({ text: "Hi", files });
void convertToModelMessages(plain.messages);
void agent.send("Hi", { messages: stored });
for (const part of plain.messages.flatMap(({ parts }) => parts)) {
  if (isToolUIPart(part)) getToolName(part);
}

const seeded = useChat({
  agent,
  messages: stored,
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
});
expectTypeOf(seeded.messages).toEqualTypeOf<UIMessage[]>();

const typed = useChat<Mine>({
  agent,
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
  onData: (part) => expectTypeOf(part.data).toEqualTypeOf<{ text: string }>(),
  onToolCall({ toolCall }) {
    if (toolCall.dynamic) return;
    expectTypeOf(toolCall.toolName).toEqualTypeOf<"weather">();
    expectTypeOf(toolCall.input).toEqualTypeOf<{ city: string }>();
  },
});
expectTypeOf(typed.messages).toEqualTypeOf<Mine[]>();
void typed.sendMessage({ text: "Hi", metadata: { sentAt: 1 } });
