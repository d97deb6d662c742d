import { useChat } from "@ai-sdk/react";
import { code } from "@streamdown/code";
import { createElement } from "react";
import { Streamdown } from "streamdown";
import { mount } from "../page.jsx";

const plugins = { code };

function Markdown({ text, streaming }) {
  return createElement(Streamdown, { isAnimating: streaming, plugins }, text);
}

mount(useChat, {}, Markdown);
