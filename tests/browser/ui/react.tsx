import { useChat, useCompletion, useObject } from "millrace/react";
import { Chat, useComposer, useFollow } from "millrace/react/ui";
import { createContext, StrictMode, useContext, useState } from "react";
import { hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { approve, chat, describe, objectOptions, textOf } from "./common.js";

const Unit = createContext("none");

function Weather({ part }) {
  const unit = useContext(Unit);
  return (
    <label className="weather">
      {describe(part)} {unit}
      <input />
    </label>
  );
}
const Stock = ({ part }) => <b className="stock">{part.data.left}</b>;
const Pay = ({ call, chat }) => (
  <button onClick={() => approve(chat, call)}>Pay {call.input.sum}</button>
);
const Share = ({ message }) => <i className="share">{message.role}</i>;
const Plot = ({ block }) => <i className="plot">{block.code}</i>;

function Whole() {
  const [unit, setUnit] = useState("C");
  return (
    <Unit.Provider value={unit}>
      <button onClick={() => setUnit("F")}>Unit</button>
      <Chat
        chat={chat}
        className="mine"
        labels={{ send: `Go ${unit}` }}
        toolRenderers={{ weather: Weather }}
        dataRenderers={{ stock: Stock }}
        approvalRenderers={{ pay: Pay }}
        codeRenderers={{ plot: Plot }}
        messageActions={Share}
      >
        <p slot="empty">Nothing yet</p>
      </Chat>
    </Unit.Provider>
  );
}

function Own() {
  const { messages } = useChat(chat);
  const { ref, isFollowing, follow } = useFollow();
  const composer = useComposer(chat, { onSend: follow });
  const flags = [isFollowing, composer.canSend, composer.isDropping, !!composer.error];
  return (
    <form {...composer.formProps} {...composer.dropProps}>
      <ol ref={ref}>
        {messages.map((message) => (
          <li key={message.id}>{textOf(message)}</li>
        ))}
      </ol>
      <output id="flags">{flags.join()}</output>
      <output id="files">{composer.files.map(({ name }) => name).join()}</output>
      <textarea id="field" {...composer.fieldProps} />
      <button type="button" onClick={() => composer.pickFiles()}>
        Pick
      </button>
      <button>Post</button>
    </form>
  );
}

function Generations() {
  const { object, submit, isLoading } = useObject(objectOptions);
  const { completion, input, handleInputChange, handleSubmit } = useCompletion();
  return (
    <form onSubmit={handleSubmit}>
      <output id="object">{[object?.city, isLoading].join()}</output>
      <output id="completion">{completion}</output>
      <input id="prompt" value={input} onChange={handleInputChange} />
      <button type="button" onClick={() => submit("Go")}>
        Object
      </button>
    </form>
  );
}

const app = (
  <StrictMode>
    <Whole />
    <Own />
    <Generations />
  </StrictMode>
);
export const start = (target) => hydrateRoot(target, app);
export const toHtml = () => renderToString(app);
