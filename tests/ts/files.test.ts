import { mkdtempSync, openAsBlob, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { FileDataCounter } from "../../pkg/src/server/files.js";
import { agentOn, collect, deferred, failure, sent, setUp, simpleTool } from "../support/agent.js";
import {
  CSV,
  file,
  HEIC,
  inline,
  leftOut,
  OLD_OFFICE,
  PDF,
  photo,
  SURFACES,
  through,
  utf16,
  WEBP,
} from "../support/files.js";
import { chatWith } from "./chat-support.js";

const fine = () => turn.text("Fine.");

describe.each(SURFACES)("through %s", (surface) => {
  function open(script = fine, { agent = {}, handler = {}, ...options } = {}) {
    const model = mockModel(script, { strict: true });
    const chat = createChat({
      agent: through(surface, agentOn(model, agent), handler),
      ...options,
    });
    onTestFinished(chat.dispose);
    const last = () => sent(model.requests.at(-1));
    return { chat, state: chat.getState, requests: model.requests, last };
  }

  test.each([
    ["App.tsx", "", CSV],
    ["Dockerfile", "", CSV],
    ["app.ts", "video/mp2t", CSV],
    ["stock.csv", "application/vnd.ms-excel", CSV],
    ["error-page.png", "image/png", CSV],
    ["marked.csv", "text/csv", `\uFEFF${CSV}`],
    ["little-endian.csv", "text/csv", utf16(CSV)],
    ["big-endian.txt", "", utf16(CSV).swap16()],
  ])("the model reads %s, typed %j, as a file and as a data URL", async (name, type, contents) => {
    const { chat, requests, state } = open(fine, {
      agent: { model: "gemini-2.5-pro", dialect: "gemini" },
    });
    await chat.sendMessage({ files: [file(contents, name, type), inline(contents, name, type)] });

    const part = { text: `Attached file ${name}:\n${CSV}` };
    expect(requests[0].body.contents[0].parts).toEqual([part, part]);
    expect(state().notices).toEqual([]);
  });

  test("an image goes under its true type", async () => {
    const { chat, requests } = open(fine, { agent: { model: "claude-sonnet-4-5" } });
    const files = [
      file(WEBP, "a.png", "image/png"),
      inline(WEBP, "b.png", "image/png"),
      file(PDF, "c"),
    ];
    await chat.sendMessage({ files });

    const types = requests[0].body.messages[0].content.map(({ source }) => source.media_type);
    expect(types).toEqual(["image/webp", "image/webp", "application/pdf"]);
  });

  test.each([
    ["encoding", "a.csv", "text/csv", Buffer.from(CSV, "latin1"), "Save it as UTF-8"],
    ["encoding", "a.txt", "text/plain", Buffer.from(CSV, "utf16le"), "Save it as UTF-8"],
    ["encoding", "bmi.csv", "", Buffer.from(`BMI;${CSV}`, "latin1"), "Save it as UTF-8"],
    ["empty", "a.png", "image/png", "", "is empty"],
    ["unsupported", "a.heic", "", HEIC, "cannot read"],
    ["unsupported", "a.doc", "", OLD_OFFICE, "cannot read"],
  ])("%s: %s becomes a note and a notice", async (cause, name, type, contents, remedy) => {
    for (const make of [file, inline]) {
      const { chat, state, last } = open();
      await chat.sendMessage({
        text: "Read",
        files: [make(contents, name, type), file(CSV, "good.csv")],
      });

      expect(last()).toMatch(new RegExp(`File not shown[^\\]]*${name}.*Tromsø`));
      expect(last()).not.toMatch(/\uFFFD|\\u0000|base64/);
      expect(leftOut(state())).toEqual({ [name]: cause });
      await chat.sendMessage("And now?");
      expect(state()).toMatchObject({
        status: "ready",
        notices: [
          { text: expect.stringContaining(remedy), level: "warning", file: { name, cause } },
        ],
      });
    }
  });

  test.each([file, inline])(
    "a guardrail sees a UTF-16 file as the model would (%#)",
    async (make) => {
      const check = vi.fn((text) => !/\d{16}/.test(text));
      const { chat, requests } = open(fine, {
        agent: { guardrails: { input: [{ name: "cards", check }] } },
      });
      await chat.sendMessage({
        text: "Sum",
        files: [make(utf16(CSV), "a.csv", "application/vnd.ms-excel")],
      });

      expect(check).toHaveBeenCalledWith(CSV, expect.anything());
      expect(requests).toEqual([]);
    },
  );

  test("three photos of 3 MB are answered, with the question before them", async () => {
    const { chat, state, last } = open();
    await chat.sendMessage("An earlier question");
    await chat.sendMessage({
      text: "Compare",
      files: ["a", "b", "c"].map((name) => photo(name, 3e6)),
    });
    await chat.sendMessage("Which is best?");

    expect(state()).toMatchObject({ status: "ready", notices: [] });
    expect(last().match(/An earlier question|data:image\/jpeg/g)).toHaveLength(4);
  });

  test.runIf(surface === "a handler")(
    "past a handler's limit, the files go and the words stay",
    async () => {
      const { chat, state, last } = open(fine, { handler: { maxBodyBytes: 20_000 } });
      await chat.sendMessage("An earlier question");
      await chat.sendMessage({ text: "Compare", files: [photo("a.jpg", 30_000)] });
      expect(state().error).toMatchObject({
        status: 413,
        message: expect.stringContaining("a.jpg"),
      });

      await chat.sendMessage("Next");
      expect(last()).toMatch(/An earlier question.*a\.jpg is too large.*Compare.*Next/);
    },
  );
});

describe("a file's kind", () => {
  test.each([
    ["BMI,age\n22,40\n", "text/plain"],
    ["GIFT,amount\nbook,3\n", "text/plain"],
    ["a sign that is \uFFFD itself\n", "text/plain"],
    ['<?xml version="1.0"?><svg/>', "text/plain"],
    [`${CSV}\0`, "text/plain"],
    [PDF, "application/pdf"],
    [HEIC, "image/heic"],
    [OLD_OFFICE, "application/vnd.ms-excel"],
  ])("is told from its bytes (%#)", async (contents, mediaType) => {
    const { messages } = await setUp(fine).agent.send({ files: [file(contents, "a.xls")] });
    expect(messages[0].parts[0].mediaType).toBe(mediaType);
  });

  test("is decoded once, for the guardrails and every step", async () => {
    const decode = vi.spyOn(TextDecoder.prototype, "decode");
    onTestFinished(() => decode.mockRestore());
    const guardrails = { input: [{ name: "any", check: () => true }] };
    const { agent } = setUp([turn.toolCall("t"), fine(), fine()], {
      guardrails,
      tools: { t: simpleTool(() => 1) },
    });
    const { messages } = await agent.send({ files: [file(utf16(CSV), "a.csv")] });
    await agent.send("More", { messages });

    expect(decode.mock.results.filter(({ value }) => value === CSV)).toHaveLength(1);
  });

  test("that cannot be used is a notice right after run.start, and send() resolves", async () => {
    const { agent } = setUp(fine);
    const input = { files: [file("", "a.png", "image/png")] };
    const { events } = await collect(agent.stream(input));

    expect(events.slice(0, 2)).toMatchObject([
      { type: "run.start" },
      { type: "notice", seq: 1, file: { name: "a.png" } },
    ]);
    expect(await agent.send(input)).toMatchObject({ status: "complete" });
  });

  test("a thread in UTF-16 is imported as one in UTF-8", async () => {
    const { chat, state } = chatWith([]);
    const messages = [{ id: "a", role: "user", parts: [{ type: "text", text: CSV }] }];
    await chat.importThread(file(utf16(JSON.stringify(messages)), "chat.json"));
    expect(state().messages).toMatchObject(messages);
  });
});

describe("limits", () => {
  test("refuse a file before it is read or prepared", async () => {
    const files = [photo("large.jpg", 3e6), photo("fits.jpg"), photo("third.jpg")];
    const reads = files.map((one) => vi.spyOn(one, "arrayBuffer"));
    const prepareFile = vi.fn();
    const { chat, state } = chatWith(fine, { maxFileBytes: 2e6, maxFiles: 2, prepareFile });
    await chat.sendMessage({ files });

    expect(reads.map(({ mock }) => mock.calls.length)).toEqual([0, 1, 0]);
    expect(prepareFile).toHaveBeenCalledTimes(1);
    expect(state().notices.map(({ text }) => text)).toEqual([
      expect.stringContaining("large.jpg is over the limit of 2 MB"),
      expect.stringContaining("third.jpg is over the limit of 2 files"),
    ]);
  });

  test("are 64 MiB and 100 files by default, and are checked", async () => {
    const huge = Object.defineProperty(photo("huge"), "size", { value: 2 ** 26 + 1 });
    const files = [huge, ...Array.from({ length: 100 }, (_, at) => file(CSV, `${at + 2}`))];
    expect(leftOut(await setUp(fine).agent.send({ files }))).toEqual({
      huge: "too-large",
      101: "too-many",
    });
    expect(() => chatWith([], { maxFiles: -1 })).toThrow("`maxFiles`");
  });

  test("of a handler count file data however the body is cut", () => {
    const body = JSON.stringify(["data:a/b;base64,AAAA", "base64,", "data:a/b;base64,BBBBBB"]);
    for (let length = 1; length <= body.length; length++) {
      const counter = new FileDataCounter();
      for (let at = 0; at < body.length; at += length) counter.add(body.slice(at, at + length));
      expect(counter.count).toBe(10);
    }
  });

  test("of a handler stop endless file data", async () => {
    const handler = createHandler(setUp([]).agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
    });
    const body = new ReadableStream({
      start: (controller) => controller.enqueue(Buffer.from('{"a":";base64,')),
      pull: (controller) => controller.enqueue(Buffer.alloc(2 ** 20, "A")),
    });
    const init = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
      duplex: "half",
    };
    const response = await handler(new Request("http://app.test/chat", init));
    expect((await response.json()).error.message).toContain(`${42 * 2 ** 20} bytes`);
  });
});

describe("prepareFile", () => {
  test("uploads, converts or keeps each file, and its failure is a notice", async () => {
    const answers = {
      "a.png": () => "https://files.test/a",
      "b.xls": () => new Blob(["x,y\n1,2\n"]),
      "c.txt": () => {},
      "d.pdf": () => Promise.reject(new Error("Over quota")),
    };
    const { chat, state, requests } = chatWith(fine, {
      prepareFile: ({ name }) => answers[name](),
    });
    await chat.sendMessage({
      files: [
        file(WEBP, "a.png", "image/png"),
        file(OLD_OFFICE, "b.xls"),
        file(CSV, "c.txt"),
        file(PDF, "d.pdf"),
      ],
    });

    expect(state().messages[0].parts[0]).toEqual({
      type: "file",
      mediaType: "image/webp",
      url: "https://files.test/a",
      filename: "a.png",
    });
    expect(sent(requests[0])).toMatch(
      /"https:\/\/files.test\/a".*b\.xls:\\nx,y.*Tromsø.*d\.pdf could not be uploaded/,
    );
    expect(sent(requests[0])).not.toContain("quota");
    expect(state().notices).toMatchObject([{ text: expect.stringMatching(/d\.pdf.*Over quota/) }]);
  });

  test("is aborted by a stop, even if it never answers", async () => {
    const called = deferred();
    const prepareFile = (_, { signal }) => new Promise(() => called.resolve(signal));
    const { chat, state, requests } = chatWith(fine, { prepareFile });
    void chat.sendMessage({ text: "Look", files: [photo("a.jpg")] });
    const signal = await called.promise;
    await chat.stop();
    await chat.settled();

    expect([signal.aborted, requests]).toEqual([true, []]);
    expect(leftOut(state())).toEqual({ "a.jpg": "unprepared" });
  });
});

describe("a file that is slow or cannot be read", () => {
  function slowFile() {
    const [slow, reading, read] = [file(CSV, "slow.csv"), deferred(), deferred()];
    slow.arrayBuffer = () => (reading.resolve(), read.promise);
    const finish = async () => read.resolve(await new Blob([CSV]).arrayBuffer());
    return { slow, reading: reading.promise, finish };
  }

  test("is named, and Retry sends nothing without it", async () => {
    const folder = mkdtempSync(join(tmpdir(), "millrace-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "a"), "a,1\n");
    const changed = Object.assign(await openAsBlob(join(folder, "a")), { name: "changed.csv" });
    writeFileSync(join(folder, "a"), "a,1\nb,2\n");
    const { chat, state, requests } = chatWith(fine);

    await chat.sendMessage({ text: "Sum", files: [file(CSV, "good.csv"), changed] });
    await chat.resumeStream();
    expect(state().error.message).toContain("changed.csv could not be read");
    expect(requests).toEqual([]);
    expect((await failure(setUp([]).agent.send({ files: [changed] }))).message).toContain(
      "changed.csv",
    );

    const [{ id, parts }] = state().messages;
    await chat.editMessage(id, { text: "Sum", files: [parts[0]] });
    expect(sent(requests[0])).toContain("Tromsø");
  });

  test.each(["newThread", "dispose"])("stays in its message after %s", async (leave) => {
    const [storage, { slow, reading, finish }] = [memoryStorage(), slowFile()];
    const { chat, state } = chatWith(fine, { storage });
    await chat.sendMessage("Hi");
    const { threadId } = state();
    void chat.sendMessage({ text: "See", files: [slow] });
    await reading;
    await Promise.all([chat[leave](), finish()]);
    await chat.settled();

    const again = chatWith(fine, { storage });
    await again.chat.switchThread(threadId);
    expect(again.state().messages.at(-1).parts[0]).toMatchObject(
      inline(CSV, "slow.csv", "text/csv"),
    );
  });

  test.each([
    ["a retry", (chat) => chat.resumeStream()],
    ["an edit", (chat) => chat.editMessage(chat.getState().messages[0].id, "Other")],
  ])("is waited for by %s", async (_, act) => {
    const { slow, reading, finish } = slowFile();
    const { chat, requests } = chatWith(fine);
    void chat.sendMessage({ text: "See", files: [slow] });
    await reading;
    await chat.stop();
    const acting = act(chat);
    await setUp(fine).agent.send("A whole other run goes by");
    await Promise.all([acting, finish()]);

    expect(requests.map(sent)).toEqual([expect.stringContaining("Tromsø")]);
  });
});

describe.each(["ai-sdk", "ag-ui"])("a backend of %s", (protocol) => {
  function open(answer) {
    const bodies = [];
    const fetch = async (_, { body }) => (bodies.push(body), answer(body));
    const chat = createChat({ agent: connect({ protocol, url: "http://app.test/chat", fetch }) });
    onTestFinished(chat.dispose);
    return { chat, bodies };
  }

  test("gets UTF-8, true types and notes, and a file that it refused no more", async () => {
    const { chat, bodies } = open(() =>
      Response.json({ error: "Unsupported image" }, { status: 400 }),
    );
    await chat.sendMessage({
      files: [file(utf16(CSV), "a.csv"), file(WEBP, "b.png", "image/png"), file("", "c.png")],
    });
    expect(bodies[0]).toContain(Buffer.from(CSV).toString("base64"));
    expect(bodies[0]).toMatch(/text\/csv.*image\/webp.*c\.png is empty/);
    expect(chat.getState().error.message).toContain("b.png");

    await chat.sendMessage("Next");
    expect(bodies[1]).toMatch(/text\/csv.*refused b\.png/);
    expect(bodies[1]).not.toContain("image/webp");
  });

  test("never loses a file that it has read", async () => {
    const error = "Filtered. About images and PDF files, read our documentation.";
    const { chat } = open(() => Response.json({ error }, { status: 400 }));
    await chat.setMessages([
      {
        id: "a",
        role: "user",
        parts: [{ type: "file", ...inline(PDF, "a.pdf", "application/pdf") }],
      },
      { id: "b", role: "assistant", parts: [{ type: "text", text: "A lease." }] },
    ]);
    await chat.sendMessage("One");
    await chat.sendMessage("Two");
    expect([chat.getState().status, leftOut(chat.getState())]).toEqual(["error", {}]);
  });

  test("that gives no reason loses a file at its second failure", async () => {
    const message = "An error occurred.";
    const record =
      protocol === "ai-sdk"
        ? { type: "error", errorText: message }
        : { type: "RUN_ERROR", message };
    const { chat } = open(() => new Response(`data: ${JSON.stringify(record)}\n\n`));
    await chat.sendMessage({ files: [photo("a.jpg")] });
    expect(leftOut(chat.getState())).toEqual({});
    await chat.sendMessage("Next");
    expect(leftOut(chat.getState())).toEqual({ "a.jpg": "refused" });
    await chat.sendMessage("It fails without the file too");
    expect(leftOut(chat.getState())).toEqual({});
  });
});
