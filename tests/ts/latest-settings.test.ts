import { useChat } from "millrace/react";
import { connect } from "millrace/remote";
import * as svelte from "millrace/svelte";
import * as vue from "millrace/vue";
import { expect, test } from "vitest";
import { reactive } from "vue";
import { deferred } from "../support/agent.js";
import { renderHook } from "../support/hooks.js";

const FINISH = 'data: {"type":"start"}\n\ndata: {"type":"finish"}\n\n';

function route(wait?) {
  const posts = [];
  async function fetch(url, { body, headers, signal }) {
    const { project } = JSON.parse(body);
    posts.push({ line: [url, project, headers.authorization, headers.team].join(" "), signal });
    await wait;
    return new Response(FINISH, { headers: { "content-type": "text/event-stream" } });
  }
  const agent = ({ name, url = "/chat", protocol = "ai-sdk" }) =>
    connect({
      protocol,
      url,
      fetch,
      body: { project: name },
      token: name,
      headers: { team: name },
    });
  return { agent, posts, lines: () => posts.map(({ line }) => line) };
}

const frameworks = {
  React(agent, props) {
    const hook = renderHook((given) => useChat({ agent: agent(given) }), props);
    return { chat: () => hook.current.chat, change: hook.render };
  },
  Vue(agent, first) {
    const props = reactive({ ...first });
    const { chat } = vue.useChat(() => ({ agent: agent(props) }));
    return { chat: () => chat.value, change: (next) => Object.assign(props, next) };
  },
  Svelte(agent, props) {
    const view = svelte.useChat(() => ({ agent: agent(props) }));
    return { chat: () => view.chat, change: (next) => (props = next) };
  },
};

test.for(Object.keys(frameworks))(
  "in %s, the next request has the new settings, and the running one goes on",
  async (name) => {
    const gate = deferred();
    const { agent, posts, lines } = route(gate.promise);
    const { chat, change } = frameworks[name](agent, { name: "old" });
    const before = chat();
    const running = before.sendMessage("One");
    await expect.poll(lines).toHaveLength(1);

    change({ name: "new" });
    expect(posts[0].signal.aborted).toBe(false);
    gate.resolve();
    await running;
    await chat().sendMessage("Two");

    expect(lines()).toEqual(["/chat old Bearer old old", "/chat new Bearer new new"]);
    expect(chat()).toBe(before);
    expect(before.getState().error).toBeUndefined();
  },
);

test.for([{ url: "/other" }, { protocol: "ag-ui" }])(
  "the credentials for %j are not sent to the first backend",
  async (other) => {
    const { agent, lines } = route();
    const { chat, change } = frameworks.React(agent, { name: "old" });
    change({ name: "new", ...other });
    await chat().sendMessage("Hi");
    expect(lines()).toEqual(["/chat old Bearer old old"]);
  },
);

test("a chat that shares the first agent keeps its settings, and dispose reaches both", async () => {
  const { agent, lines } = route();
  const shared = agent({ name: "shared" });
  const pick = ({ name }) => (name ? agent({ name }) : shared);
  const [one, other] = [frameworks.React(pick, {}), frameworks.React(pick, {})];
  one.change({ name: "own" });
  await one.chat().sendMessage("Hi");
  await other.chat().sendMessage("Hi");
  expect(lines()).toEqual(["/chat own Bearer own own", "/chat shared Bearer shared shared"]);

  shared.dispose();
  await other.chat().sendMessage("Again");
  expect(other.chat().getState().error.message).toContain("disposed");
});
