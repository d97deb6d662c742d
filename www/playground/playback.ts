import type { Chat } from "millrace";
import { mockModel, type Recording, replay, turn } from "millrace/testing";
import { chatWith } from "./chat.js";
import { type Exchange, promptIn } from "./recording.js";
import { dialectOf } from "./server-form.js";

const READ_MS = 20;
/** After a reply's end marker, the client lets go of a connection within half a second. */
const SILENCE_MS = 800;

/** Plays a recording in order, each reply in its own dialect, and stops where the visitor did. */
export class Playback {
  readonly chat: Chat;
  readonly #unplayed: Exchange[];
  #played: Exchange | undefined;

  constructor(recording: Recording, thinkTags: true | undefined) {
    // This throws for a file that is no recording.
    replay(recording);
    this.#unplayed = [...recording.exchanges];
    const model = () => ({ model: "recording", dialect: dialectOf(this.#unplayed[0]) });
    const server = { ...model(), baseURL: "/replay", fetch: this.#fetch, compat: { thinkTags } };
    const onFinish = (): unknown => this.chat.setModel({ ...server, ...model() });
    this.chat = chatWith(server, {}, () => this.#played && promptIn(this.#played));
    this.chat.listen(({ type }) => type === "run.done" && onFinish());
  }

  get hasEnded(): boolean {
    return this.#unplayed.length === 0;
  }

  /** Does what the visitor did to get the next reply. */
  next(): Promise<void> {
    const [exchange] = this.#unplayed;
    const { messageId, request } = exchange ?? {};
    const prompt = (exchange && promptIn(exchange)) ?? "Next";
    if (!messageId || messageId !== this.#played?.messageId) return this.chat.sendMessage(prompt);
    if (this.chat.getState().messages.at(-1)?.status === "complete") return this.chat.regenerate();
    return this.chat.resumeStream({ continue: request?.body?.includes("message was cut off") });
  }

  readonly #fetch = async (url: string, init: RequestInit): Promise<Response> => {
    const exchange = this.#unplayed.shift();
    this.#played = exchange;
    if (!exchange) return mockModel([turn.text("The recording has ended.")])(url, init);
    const play = replay({ version: 1, exchanges: [exchange] }, { delayMs: READ_MS });
    if (exchange.end !== "open") return play(exchange.request.url, init);

    // A stop or a reload left this one open.
    const stopSoon = () => setTimeout(() => this.chat.stop(), SILENCE_MS);
    let timer = stopSoon();
    init.signal?.addEventListener("abort", () => clearTimeout(timer));
    const response = await play(exchange.request.url, init);
    const watch = new TransformStream({
      transform(chunk, controller) {
        clearTimeout(timer);
        timer = stopSoon();
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(watch), response);
  };
}
