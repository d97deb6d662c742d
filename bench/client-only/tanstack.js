// Size only: the browser half, when the loop runs on a server.
export { fetchServerSentEvents, useChat } from "@tanstack/ai-react";
