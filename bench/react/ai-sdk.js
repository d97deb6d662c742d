import { useChat } from "@ai-sdk/react";
import { chatOptions } from "../contenders/ai-sdk.js";
import { paced } from "../lib/list.jsx";

const variant = (extra) => (options) => {
  const settings = { ...chatOptions(options), ...extra };
  return () => {
    const { messages, sendMessage } = useChat(settings);
    return { messages, send: (text) => sendMessage({ text }) };
  };
};

export default paced(
  {
    default: variant({}),
    "throttle 16 ms": variant({ throttle: 16 }),
    "throttle 50 ms": variant({ throttle: 50 }),
  },
  (message) => message.parts.at(-1)?.text,
);
