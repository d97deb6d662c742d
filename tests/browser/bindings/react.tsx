import { useChat, useMessage, useTodos } from "millrace/react";
import { memo, StrictMode } from "react";
import { createRoot, hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { describe, draw, textOf } from "./common.js";

const Message = memo(({ chat, id }) => <li>{draw(id, textOf(useMessage(chat, id)))}</li>);
const Todos = memo(({ chat }) => <p>{draw("todos", useTodos(chat).length)}</p>);

function App({ source }) {
  const view = useChat(source);
  return (
    <div>
      <button onClick={() => view.sendMessage("Hi")}>Send</button>
      <output>{describe(view)}</output>
      <Todos chat={view.chat} />
      <ul>
        {view.messages.map(({ id }, index) => (
          <Message key={index} chat={view.chat} id={id} />
        ))}
      </ul>
    </div>
  );
}

const app = (source) => (
  <StrictMode>
    <App source={source} />
  </StrictMode>
);

export const toHtml = (source) => renderToString(app(source));

export function start(target, source) {
  const isHydrating = target.hasChildNodes();
  const root = isHydrating ? hydrateRoot(target, app(source)) : createRoot(target);
  if (!isHydrating) root.render(app(source));
  return { update: (next) => root.render(app(next)), unmount: () => root.unmount() };
}
