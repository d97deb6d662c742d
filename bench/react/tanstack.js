import { BatchStrategy } from "@tanstack/ai-client";
import { useChat } from "@tanstack/ai-react";
import { chatOptions } from "../contenders/tanstack.js";
import { paced } from "../lib/list.jsx";

// There is no throttle by time. At 1,000 deltas/s, a batch of N deltas stands in for N ms.
const variant = (batch) => (options) => {
  const settings = {
    ...chatOptions(options),
    ...(batch && { streamProcessor: { chunkStrategy: new BatchStrategy(batch) } }),
  };
  return () => {
    const { messages, sendMessage } = useChat(settings);
    return { messages, send: sendMessage };
  };
};

export default paced(
  { default: variant(), "batch 16": variant(16), "batch 50": variant(50) },
  (message) => message.parts.at(-1)?.content,
);
