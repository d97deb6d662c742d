import { createAgent, createChat } from "millrace";
import { pageModel } from "millrace/page-model";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { callsOf, collect, deferred, failure, ofType, weather } from "../support/agent.js";
import { texts, until } from "./chat-support.js";

const chunk = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] });
const usage = { choices: [], usage: { prompt_tokens: 7, completion_tokens: 2 } };
const hello = [chunk({ content: "Hel" }), chunk({ content: "lo" }, "stop"), usage];

async function* play(chunks) {
  yield* chunks;
}

/** Each kind of engine, around a function from a request and a test for a stop to its chunks. */
const engines = {
  wllama: (write) => ({
    createChatCompletion: async (request) => write(request, () => request.abortSignal.aborted),
  }),
  WebLLM: (write) => {
    let isInterrupted = false;
    const create = async (request) => {
      isInterrupted = false;
      return write(request, () => isInterrupted);
    };
    return { chat: { completions: { create } }, interruptGenerate: () => (isInterrupted = true) };
  },
};
const greeter = () => engines.wllama(() => play(hello));

function chatOn(model, options) {
  const chat = createChat({ agent: createAgent({ model, retry: false, ...options }) });
  onTestFinished(chat.dispose);
  return chat;
}

describe.each(Object.entries(engines))("%s", (_, engineOf) => {
  test("makes a tool's round trip", async () => {
    const call = { index: 0, id: "1", function: { name: "weather", arguments: '{"city":"Oslo"}' } };
    const write = vi.fn(() => play(hello));
    write.mockReturnValueOnce(play([chunk({ tool_calls: [call] }, "tool_calls"), usage]));
    const model = pageModel(engineOf(write), { modelId: "small" });
    const result = await createAgent({ model, tools: { weather }, maxOutputTokens: 9 }).send(
      "Oslo?",
    );

    expect(result).toMatchObject({ text: "Hello", usage: { inputTokens: 14 } });
    expect(callsOf(result)).toMatchObject([{ output: { celsius: 4 } }]);
    expect(write.mock.calls[1][0]).toMatchObject({
      max_tokens: 9,
      messages: [{ role: "user" }, { role: "assistant" }, { role: "tool" }],
    });
  });

  test("is stopped, is read to its end, and answers again", async () => {
    const [stopped, ended] = [deferred(), deferred()];
    async function* endless(_, isStopped) {
      yield chunk({ content: "One" });
      await stopped.promise;
      yield chunk({ content: " too many" });
      ended.resolve(isStopped());
    }
    const write = vi.fn(() => play(hello)).mockImplementationOnce(endless);
    const chat = chatOn(pageModel(engineOf(write)));
    void chat.sendMessage("Count");
    await until(chat, () => texts(chat).includes("One"));
    await chat.stop();
    stopped.resolve();

    expect(await ended.promise).toBe(true);
    await chat.sendMessage("Hi");
    expect(texts(chat)).toEqual(["Count", "One", "Hi", "Hello"]);
  });

  test("fails with our code", async () => {
    const write = () => Promise.reject(new Error("request exceeds the available context size"));
    const error = await failure(createAgent({ model: pageModel(engineOf(write)) }).send("Hi"));

    expect(error.code).toBe("context_overflow");
  });
});

describe("loading", () => {
  test("shows its progress, happens once, and outlasts any timeout", async () => {
    const [started, loaded] = [deferred(), deferred()];
    const load = vi.fn(({ onProgress }) => (started.resolve(onProgress), loaded.promise));
    const chat = chatOn(pageModel(load), { timeouts: { firstByteMs: 60_000 } });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    onTestFinished(vi.useRealTimers);
    expect(load).not.toHaveBeenCalled();
    const sending = chat.sendMessage("Hi");
    const report = await started.promise;

    report({ loaded: 25, total: 100 });
    expect(chat.getState().modelLoading).toEqual({ progress: 0.25, loaded: 25, total: 100 });
    report({ progress: 0.5, text: "Fetching", timeElapsed: 3 });
    expect(chat.getState().modelLoading).toEqual({ progress: 0.5 });
    await vi.advanceTimersByTimeAsync(3_600_000);
    vi.useRealTimers();
    loaded.resolve(greeter());
    await sending;
    await chat.sendMessage("Again");

    expect(texts(chat)).toEqual(["Hi", "Hello", "Again", "Hello"]);
    expect(chat.getState()).not.toHaveProperty("modelLoading");
    expect(load).toHaveBeenCalledOnce();
  });

  test("is cancelled by a stop, and begins again with the next message", async () => {
    const started = deferred();
    const load = vi.fn(greeter);
    load.mockImplementationOnce(({ signal }) => (started.resolve(signal), new Promise(() => {})));
    const chat = chatOn(pageModel(load));
    void chat.sendMessage("Hi");
    const signal = await started.promise;
    await chat.stop();

    expect(signal.aborted).toBe(true);
    expect(chat.getState()).not.toHaveProperty("modelLoading");
    await chat.sendMessage("Again");
    expect(texts(chat).at(-1)).toBe("Hello");
  });

  test("goes on while another run waits for it", async () => {
    const [started, loaded] = [deferred(), deferred()];
    const model = pageModel(({ signal }) => (started.resolve(signal), loaded.promise));
    const [first, second] = [chatOn(model), chatOn(model)];
    const waiting = [first, second].map((chat) => until(chat, (state) => state.modelLoading));
    const sending = [first.sendMessage("Hi"), second.sendMessage("Hi")];
    await Promise.all(waiting);
    await first.stop();
    loaded.resolve(greeter());
    await Promise.all(sending);

    expect((await started.promise).aborted).toBe(false);
    expect(texts(second)).toEqual(["Hi", "Hello"]);
  });

  test("that fails says why, and leads to a fallback", async () => {
    const model = pageModel(() => Promise.reject(new Error("No WebGPU")));
    const agent = createAgent({ model, retry: false, fallbackModels: [pageModel(greeter())] });
    const { events, result } = await collect(agent.stream("Hi"));

    expect(result.text).toBe("Hello");
    expect(ofType(events, "model.loading")).toHaveLength(1);
    expect(ofType(events, "provider.fallback")[0].error.message).toBe(
      "The model could not be loaded: No WebGPU",
    );
  });
});

test("anything but an engine is refused", () => {
  expect(() => pageModel({})).toThrow("`engine` must be");
});
