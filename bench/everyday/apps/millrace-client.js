import { useChat } from "millrace/react";
import { connect } from "millrace/remote";
import { mount, timedFetch } from "../page.jsx";

mount(useChat, { agent: connect({ protocol: "ai-sdk", url: "/api/chat", fetch: timedFetch }) });
