// mastra-chat-kit's routes: each turn has a response of its own, and closing it stops the run.

import { fatal, messageOf } from "../../error.js";
import { type Message, textOf } from "../../message.js";
import type { Turn } from "../../run/turn.js";
import { Call } from "../call.js";
import type { Effect } from "../core.js";
import { below, selectionOf } from "../turns.js";
import { type Answer, Conversation } from "./conversation.js";

export class TurnStyle extends Conversation {
  /** Set while a response is open. */
  #ending: { promise: Promise<void>; resolve(): void } | undefined;
  #threadId: string | undefined;

  async load(): Promise<void> {
    // A server without the thread routes can still be talked to.
    await this.#command(["threads"]).then(
      (reply) => this.showThreads(reply),
      () => {},
    );
  }

  async choose(): Promise<void> {
    throw lacks("change the mode");
  }

  async sendAside(): Promise<void> {
    throw lacks("steer a run");
  }

  async switchThread(id?: string): Promise<void> {
    const messages = id === undefined ? [] : await this.#messagesOf(id);
    this.turn?.abort();
    this.#hangUp();
    this.clear();
    this.#threadId = id;
    this.core.input(
      "event",
      id === undefined ? { type: "__no_thread__" } : { type: "__thread__", threadId: id },
    );
    this.core.input("sync", { session: {}, messages });
  }

  async renameThread(threadId: string, title: string): Promise<void> {
    await this.#command(["threads", threadId], { title }, "PATCH");
    this.core.input("event", { type: "thread_title_updated", threadId, title });
  }

  async deleteThread(threadId: string): Promise<void> {
    await this.#command(["threads", threadId], undefined, "DELETE");
    if (threadId === this.#threadId) await this.switchThread();
    this.core.input("event", { type: "thread_deleted", threadId });
  }

  protected async send(turn: Turn, prompt: Message, body: object): Promise<void> {
    const { model, mode } = selectionOf(turn);
    if (mode) throw lacks("change the mode");
    // Closing a response that is about to end could stop the next run in its place.
    if (this.#ending && !this.isPaused) await this.windUp(this.#ending.promise);
    this.#hangUp();
    if (!this.beginSending(turn, prompt) || turn.result) return;

    const files = prompt.parts.flatMap((part) =>
      part.type === "file"
        ? { url: part.url, mediaType: part.mediaType, filename: part.filename }
        : [],
    );
    const fields = {
      text: textOf(prompt),
      ...(this.#threadId && { threadId: this.#threadId }),
      ...(model && { model }),
      ...(files.length > 0 && { files }),
    };
    const request = { url: this.options.url, headers: turn.request.headers, isStream: true };
    let resolve!: () => void;
    this.#ending = { promise: new Promise((done) => (resolve = done)), resolve };
    this.stream = new Call(
      this.options,
      this.core,
      { ...request, body: { ...body, ...fields } },
      {
        head: ({ status }) => this.core.input("head", status),
        bytes: (bytes) => this.core.read(bytes),
        end: (failure) => {
          this.#ending = undefined;
          this.core.input("end", failure ?? null);
          resolve();
        },
      },
    );
  }

  protected async answer(turn: Turn, answers: Answer[]): Promise<void> {
    await this.postAnswers(turn, answers, (answer) => {
      const { toolCallId } = answer;
      if ("resumeData" in answer)
        return this.#command(["answer"], { answer: answer.resumeData, toolCallId });
      const approval = answer.always ? "always_allow_category" : "approve";
      return this.#command(["approve"], { decision: answer.approved ? approval : "decline" });
    });
    await Promise.race([this.#ending?.promise, turn.done]);
    if (turn.result) return;
    if (answers.some((answer) => "approved" in answer)) {
      throw fatal("truncated", "The stream ended while the call waited, which stopped its run.");
    }
    // No stream is left to carry the rest of the run, but the thread has it.
    const messages = await this.#messagesOf(this.#threadId ?? "").catch((error: unknown) => {
      const message = `The answer was taken, but the thread could not be reloaded: ${messageOf(error)}`;
      this.core.input("event", { type: "info", message });
      return [];
    });
    if (!turn.result) this.core.input("sync", { session: { running: false }, messages });
  }

  protected async rejoin(turn: Turn): Promise<void> {
    if (turn.resumed?.status === "incomplete") throw lacks("go on with a run that has ended");
    if (this.begin(turn, { resumed: undefined })) this.core.input("skip", null);
  }

  protected abort(): void {
    this.#hangUp();
  }

  protected detach(): void {
    this.turn?.abort();
  }

  protected afterRun(): void {
    this.#threadId = this.display()?.read().threadId ?? this.#threadId;
  }

  override carryOut(effect: Effect): void {
    if (effect.effect === "disconnect") this.#close();
    super.carryOut(effect);
  }

  #hangUp(): void {
    this.#close();
    this.core.input("forget", null);
    this.core.input("abort", { hasTail: false });
  }

  #close(): void {
    this.stream?.close();
    this.#ending?.resolve();
    this.#ending = undefined;
  }

  async #messagesOf(threadId: string): Promise<unknown[]> {
    const { messages } = await this.#command<{ messages?: unknown }>([
      "threads",
      threadId,
      "messages",
    ]);
    if (Array.isArray(messages)) return messages;
    throw fatal("invalid_response", "The server sent a thread without messages.");
  }

  /** The other routes are beside the one that takes a turn. */
  #command<Reply = object>(path: string[], body?: object, method?: string): Promise<Reply> {
    const base = this.options.url.replace(/\/[^/?]+\/*(?=\?|$)/, "");
    return this.commands.send({
      url: below(base, ...path),
      body,
      method,
      headers: this.turn?.request.headers,
    });
  }
}

function lacks(ability: string): Error {
  return fatal("unsupported", `The per-turn routes of Mastra cannot ${ability}.`);
}
