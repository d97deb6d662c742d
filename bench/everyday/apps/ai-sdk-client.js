import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { mount, timedFetch } from "../page.jsx";

mount(useChat, { transport: new DefaultChatTransport({ api: "/api/chat", fetch: timedFetch }) });
