// Which file a request was refused for. The mocks judge each request, as a provider would.

import { createChat } from "millrace";
import { memoryStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { agentOn, sent, simpleTool } from "../support/agent.js";
import { CSV, file, inline, leftOut, photo, SURFACES, through, WEBP } from "../support/files.js";

const fine = () => turn.text("Fine.");
const refusal = (message, status = 400) => turn.error(status, { message });
/** The first request, seven trials and the answer. */
const MOST_REQUESTS = 9;

const textOf = ({ parts }) => parts.map(({ text = "" }) => text).join("");
const pdf = (name) => file(`%PDF-1.4\n${name}\0`, name);
const photos = (count) => Array.from({ length: count }, (_, at) => `p${at}.jpg`);
const attach = (names) => names.map((name) => (name.endsWith("pdf") ? pdf(name) : photo(name, 40)));

/** The names of the photos and PDFs that a request holds. */
const namesIn = (request) =>
  [...sent(request).matchAll(/(?:base64,|"data":")([\w+/]+)/g)].map(
    ([, data]) => /\w+\.(jpg|pdf)/.exec(atob(data))?.[0] ?? "other",
  );

function open(judge, { surface = "the loop", agent = {}, ...options } = {}) {
  const model = mockModel((request, index) => judge(namesIn(request), request, index) || fine());
  const chat = createChat({ agent: through(surface, agentOn(model, agent)), ...options });
  onTestFinished(chat.dispose);
  const send = (names, text = "Look") => chat.sendMessage({ text, files: attach(names) });
  const last = () => namesIn(model.requests.at(-1));
  return { chat, send, state: chat.getState, requests: model.requests, last };
}

describe.each(SURFACES)("through %s", (surface) => {
  test.each([
    [400, "invalid message format"],
    [400, "无法处理该请求"],
    [400, "The PDF is fine, and so is the image"],
    [404, "No endpoints found"],
    [413, "Request exceeds the maximum allowed number of bytes."],
    [500, "Failed to load"],
  ])("only the bad file is left out, and the turn is answered: %i %s", async (status, message) => {
    const { chat, send, state, last, requests } = open(
      (names) => names.includes("b.jpg") && refusal(message, status),
      { surface },
    );
    await send(["a.pdf", "b.jpg", "c.jpg"]);
    expect(state()).toMatchObject({ status: "ready", notices: [{ file: { name: "b.jpg" } }] });
    expect(textOf(state().messages[1])).toBe("Fine.");
    expect(leftOut(state())).toEqual({ "b.jpg": status === 413 ? "too-long" : "refused" });

    const before = requests.length;
    await chat.sendMessage("Next");
    expect([requests.length - before, last()]).toEqual([1, ["a.pdf", "c.jpg"]]);
  });

  test("a refusal of the words blames no file", async () => {
    const filter = "Filtered. To learn about images and files, read our documentation.";
    const { chat, send, state, last } = open(
      (_, request) => /rude(?!.*Sorry)/.test(sent(request)) && refusal(filter),
      { surface },
    );
    await send(["lease.pdf"]);
    await send(["a.jpg"], "rude");
    expect(state()).toMatchObject({ error: { code: "bad_request" }, notices: [] });

    await chat.sendMessage("Sorry");
    expect(last()).toEqual(["lease.pdf", "a.jpg"]);
  });

  test("answering the message again tries its file again", async () => {
    let isBad = true;
    const { chat, send, state, last } = open((names) => isBad && names[0] && refusal("No"), {
      surface,
    });
    await send(["a.jpg"]);
    isBad = false;
    await chat.regenerate();
    expect([last(), leftOut(state())]).toEqual([["a.jpg"], {}]);
  });

  test.each(["At most 3 documents.", "Zu viele Dokumente"])(
    "past a limit the oldest of the kind give way: %s",
    async (message) => {
      const isOver = (names) => names.filter((name) => name.endsWith("pdf")).length > 3;
      const { send, state, last } = open((names) => isOver(names) && refusal(message), { surface });
      for (const name of ["a.jpg", "1.pdf", "2.pdf", "3.pdf", "4.pdf", "5.pdf"]) await send([name]);

      expect(last()).toEqual(["a.jpg", "3.pdf", "4.pdf", "5.pdf"]);
      expect(leftOut(state())).toEqual({});
      expect(state().notices.at(-1).file).toMatchObject({ cause: "crowded", name: "2.pdf, 1.pdf" });
    },
  );

  test.each([0, 1])("a tool's image that is refused in turn %i spoils none", async (turns) => {
    const toModelOutput = () => ({ text: "Shot", files: [inline(WEBP, "", "image/png")] });
    const tools = { shoot: simpleTool(() => 1, { toModelOutput }) };
    const { chat, send, state, requests } = open(
      (names, _, index) =>
        index === 0
          ? turn.toolCall("shoot")
          : index > turns && names.includes("other") && refusal("No"),
      { surface, agent: { tools } },
    );
    await send([]);
    if (turns) await send([]);
    expect(sent(requests[1])).toContain("data:image/webp");
    expect(state()).toMatchObject({
      status: "ready",
      notices: [{ text: expect.stringContaining("refused file 1 from shoot") }],
    });

    const before = requests.length;
    await chat.sendMessage("Next");
    expect([state().status, requests.length - before]).toEqual(["ready", 1]);
  });

  test("a text that is too long is left out", async () => {
    const { chat, state, last } = open(
      (_, request) => /(row\\n){99}/.test(sent(request)) && refusal("prompt is too long"),
      { surface },
    );
    const files = [file("row\n".repeat(9e4), "big.csv"), file(CSV, "b.csv"), photo("a.jpg")];
    await chat.sendMessage({ text: "Sum", files });
    expect([leftOut(state()), last()]).toEqual([{ "big.csv": "too-long" }, ["a.jpg"]]);
  });
});

describe("the search", () => {
  test.each([1, 2, 3, 8, 20])("finds one bad file among %i, wherever it is", async (count) => {
    for (const bad of photos(count)) {
      const { send, state, last, requests } = open((names) => names.includes(bad) && refusal("No"));
      await send(photos(count));
      expect(leftOut(state())).toEqual({ [bad]: "refused" });
      expect(last()).toHaveLength(count - 1);
      expect(requests.length).toBeLessThanOrEqual(MOST_REQUESTS);
    }
  });

  test("blames just the bad ones among four, whichever they are", async () => {
    for (let bits = 1; bits < 16; bits++) {
      const bad = photos(4).filter((_, at) => bits & (1 << at));
      const { send, state, last, requests } = open(
        (names) => names.some((name) => bad.includes(name)) && refusal("No"),
      );
      await send(photos(4));
      expect(Object.keys(leftOut(state())), `${bad}`).toEqual(bad);
      expect(last()).toHaveLength(4 - bad.length);
      expect(requests.length).toBeLessThanOrEqual(MOST_REQUESTS);
    }
  });

  test.each([
    ["No", MOST_REQUESTS],
    ["This model does not support image input.", 2],
  ])("ends soon for a model that takes no image: %s", async (message, most) => {
    const { send, state, requests } = open((names) => names[0] && refusal(message));
    await send(photos(20));
    expect(Object.keys(leftOut(state()))).toEqual(photos(20));
    expect(requests.length).toBeLessThanOrEqual(most);
  });

  test.each([
    ["its place", "messages.0.content.1.image.source.base64.data: Image does not match its type"],
    ["its place in brackets", "Invalid 'messages[0].content[1].image_url'"],
    ["its name", "The file p1.jpg could not be read"],
  ])("needs one more request for a file that is named by %s", async (_, message) => {
    const { send, state, requests } = open((names) => names.includes("p1.jpg") && refusal(message));
    await send(photos(12));
    expect([leftOut(state()), requests.length]).toEqual([{ "p1.jpg": "refused" }, 2]);
  });

  test("needs one more request for a limit that is stated", async () => {
    const { send, last, requests } = open(
      (names) => names.length > 20 && refusal("Too many images: 30 > 20, of 5 MB each"),
    );
    await send(photos(30));
    expect([last(), requests.length]).toEqual([photos(30).slice(10), 2]);
  });

  test.each([
    [400, "max_tokens is too large", 3],
    [400, "The file p1.jpg is not the reason", 3],
    [400, "prompt is too long: 250000 tokens > 200000 maximum", 3],
    [401, "Invalid key for the files API", 1],
    [429, "Rate limit reached for images per minute", 1],
    [500, "The image service is down", 2],
    [503, "The image service is down", 1],
  ])("blames nothing if all fail: %i %s", async (status, message, count) => {
    const { send, state, requests } = open(() => refusal(message, status));
    await send(photos(9));
    expect(state()).toMatchObject({
      error: { message: `HTTP ${status}: ${message}` },
      notices: [],
    });
    expect([leftOut(state()), requests.length]).toEqual([{}, count]);
  });

  test("blames nothing for a server's passing fault", async () => {
    const { send, state, last } = open((_, __, index) => index === 0 && refusal("Oops", 500));
    await send(["a.jpg"]);
    expect([state().status, leftOut(state()), last()]).toEqual(["ready", {}, ["a.jpg"]]);
  });

  test("blames nothing if it is cut short", async () => {
    const { send, state } = open((_, __, index) => refusal("No", index ? 429 : 400));
    await send(["a.jpg", "b.jpg"]);
    expect([state().error.code, leftOut(state())]).toEqual(["rate_limited", {}]);
  });

  test("runs no tool that a probe's reply calls", async () => {
    let runs = 0;
    const { send, state } = open(
      (names) => (names.includes("a.jpg") ? refusal("No") : names.length < 2 && turn.toolCall("t")),
      { agent: { tools: { t: simpleTool(() => runs++) } } },
    );
    await send(["a.jpg", "b.jpg", "c.jpg"]);
    expect([runs, textOf(state().messages[1])]).toEqual([0, "Fine."]);
  });

  test("is remembered after a reload, and another model is offered the file", async () => {
    const storage = memoryStorage();
    const first = open((names) => names[0] && refusal("No"), { storage });
    await first.send(["a.jpg"]);
    await first.chat.settled();
    const { chat, send, state, last } = open(() => undefined, { storage });
    await chat.switchThread(first.state().threadId);
    await send([]);
    expect(last()).toEqual([]);

    await chat.setModel("another");
    await send([]);
    expect([last(), leftOut(state())]).toEqual([["a.jpg"], {}]);
  });
});

describe("an upload's relative URL", () => {
  const prepareFile = () => "/api/uploads/1";

  test("is given as the cause", async () => {
    const { send, state } = open(() => undefined, { prepareFile });
    await send(["a.jpg"]);
    expect(leftOut(state())).toEqual({ "a.jpg": "unreachable" });
    expect(state().notices[0].text).toContain("address");
  });

  test("reaches the model if a hook fills it in, and is marked if that is refused", async () => {
    const { url } = inline(WEBP, "", "image/webp");
    const transformMessages = (messages) => void (messages[0].parts[0].url = url);
    const { send, state, requests } = open((names) => names[0] && refusal("No"), {
      prepareFile,
      agent: { hooks: { transformMessages } },
    });
    await send(["a.jpg"]);
    expect(sent(requests[0])).toContain(url);
    expect(leftOut(state())).toEqual({ "a.jpg": "refused" });
  });
});
