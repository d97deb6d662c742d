import { expect, test } from "vitest";
import { sse } from "../../remote/support.js";
import { assistant, button, eventually, part, say, shows, useElementPage, user } from "./page.js";

const open = useElementPage();

test("a control is drawn only if the backend has its ability", async () => {
  const page = await open();
  const failed = assistant([{ type: "text", text: "Half" }], { status: "incomplete" });
  const state = {
    status: "error",
    error: { code: "network", message: "Down", retryable: true },
    messages: [user("Hi"), failed],
    queue: [user("Later", "q")],
    pending: [{ kind: "approval", id: "c", toolCallId: "c", toolName: "pay", input: {} }],
    threads: [{ id: "t", title: "One" }],
  };
  const controls = {
    edit: part(page, "edit"),
    regenerate: part(page, "regenerate"),
    retry: button(page, "Retry"),
    changeQueue: button(page, "Send now"),
    files: part(page, "attach"),
    always: button(page, "Always allow"),
    import: part(page, "import"),
    export: part(page, "export"),
  };
  for (const lacking of Object.keys(controls)) {
    const fields = { ...state, abilities: { [lacking]: false } };
    await page.evaluate((fields) => mountState(fields, { features: ["import", "export"] }), fields);
    const drawn = async () => {
      const counts = await Promise.all(Object.values(controls).map((one) => one.count()));
      return Object.keys(controls).filter((_, index) => counts[index] > 0);
    };
    await eventually(drawn).toEqual(Object.keys(controls).filter((name) => name !== lacking));
  }
});

test("Retry posts the turn again if an AI SDK route has no stream to resume", async () => {
  const replies = [
    sse({ type: "error", errorText: "Down" }),
    sse({ type: "text-delta", id: "t", delta: "Fine" }, { type: "finish" }),
  ];
  const page = await open({ backend: () => new Response(replies.shift()) });
  await page.evaluate(() =>
    mount([], { chat: { agent: connect({ protocol: "ai-sdk", url: "/chat" }) } }),
  );
  await say(page, "Hi");
  await button(page, "Retry").click();
  await shows(part(page, "message"), "Hi", "Fine");
  expect(await part(page, "error").count()).toBe(0);
});
