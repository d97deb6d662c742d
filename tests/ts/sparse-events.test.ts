import { createChat } from "millrace";
import { turn } from "millrace/testing";
import { expect, test } from "vitest";
import { setUp } from "../support/agent.js";
import { served } from "../support/handler.js";

test.each(["local", "handler"])(
  "%s: the element's listener hears only a first delta",
  async (kind) => {
    const turns = () => turn.text("One two three four");
    const chat = createChat({
      agent: kind === "local" ? setUp(turns).agent : served(turns).client,
    });
    const types = [];
    chat.listen(({ type }) => types.push(type), { isSparse: true });
    await chat.sendMessage("Hi");
    expect(types.join(" ")).toContain("step.start text.delta text.done step.done run.done");

    const deltas = [];
    chat.listen((event) => event.type === "text.delta" && deltas.push(event.text));
    await chat.sendMessage("Again");
    expect(deltas.join("")).toBe("One two three four");
  },
);
