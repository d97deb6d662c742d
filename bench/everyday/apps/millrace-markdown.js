import { useChat } from "millrace/react";
import { Markdown } from "millrace/react/ui";
import { connect } from "millrace/remote";
import { mount } from "../page.jsx";

mount(useChat, { agent: connect({ protocol: "ai-sdk", url: "/api/chat" }) }, Markdown);
