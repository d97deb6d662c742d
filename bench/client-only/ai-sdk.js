// Size only: the browser half, when the loop runs on a server.
export { useChat } from "@ai-sdk/react";
export { DefaultChatTransport } from "ai";
