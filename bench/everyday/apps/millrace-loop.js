import { createAgent } from "millrace";
import { useChat } from "millrace/react";
import { mount, SEARCH_SCHEMA, timedFetch } from "../page.jsx";

const tools = { search: { inputSchema: SEARCH_SCHEMA, execute: () => [] } };
const agent = createAgent({ model: "gpt-4o", baseURL: "/v1", fetch: timedFetch, tools });
mount(useChat, { agent });
