// mastra-chat-kit's routes: each turn has a response of its own, and closing it stops the run.

import type { RemoteEffect } from "../../../../generated/types.js";
import { fatal, messageOf } from "../../error.js";
import { type Message, textOf } from "../../message.js";
import type { ActiveRun } from "../../run/active-run.js";
import { BackendRequest } from "../request.js";
import { below, selectionOf } from "../turns.js";
import { type CallDecision, MastraConversation, filesOf } from "./conversation.js";

export class TurnStyle extends MastraConversation {
  #threadId: string | undefined;

  load(): Promise<void> {
    return this.listThreads();
  }

  async choose(): Promise<void> {
    throw lacks("change the mode");
  }

  async sendAside(): Promise<void> {
    throw lacks("steer a run");
  }

  async switchThread(id?: string): Promise<void> {
    const messages = id === undefined ? [] : await this.#messagesOf(id);
    this.activeRun?.abort();
    this.abort();
    this.clear();
    this.#threadId = id;
    this.tell({ thread: id ?? null });
    this.tell({ sync: { session: {}, messages } });
    this.nameThread();
  }

  async renameThread(id: string, title: string): Promise<void> {
    await this.command(["threads", id], { title }, "PATCH");
    this.tell({ renamed: { id, title } });
  }

  async deleteThread(id: string): Promise<void> {
    await this.command(["threads", id], undefined, "DELETE");
    if (id === this.#threadId) await this.switchThread();
    this.tell({ deleted: id });
  }

  override carryOut(effect: RemoteEffect): void {
    if (effect.effect === "disconnect") this.#closeResponse();
    super.carryOut(effect);
  }

  /** The other routes are beside the one that takes a turn. */
  protected url(path: string[]): string {
    return below(this.options.url.replace(/\/[^/?]+\/*(?=\?|$)/, ""), ...path);
  }

  protected async send(activeRun: ActiveRun, prompt: Message, fields: object): Promise<void> {
    const { options, core } = this;
    const { model, mode } = selectionOf(activeRun);
    if (mode) throw lacks("change the mode");
    // Closing a response that is about to end could stop the next run in its place.
    if (this.phase.name !== "paused") await this.windUp();
    this.abort();
    if (!this.begin(activeRun, { isPosted: true, prompt }) || activeRun.result) return;

    const choices = {
      ...(this.#threadId && { threadId: this.#threadId }),
      ...(model && { model }),
    };
    const body = { ...fields, text: textOf(prompt), ...choices, ...filesOf(prompt, "url") };
    const request = { url: options.url, headers: activeRun.request.headers, isStream: true, body };
    this.expectEnding();
    this.stream = new BackendRequest(options, core, request, {
      head: ({ status }) => core.input({ response: status }),
      bytes: (bytes) => core.read(bytes),
      end: (failure) => {
        this.#closeResponse();
        core.end(failure);
      },
    });
    this.stream.send();
  }

  protected async answer(activeRun: ActiveRun, answers: CallDecision[]): Promise<void> {
    await this.postAnswers(activeRun, answers, (answer) => {
      const { toolCallId } = answer;
      if ("resumeData" in answer)
        return this.command(["answer"], { answer: answer.resumeData, toolCallId });
      const approval = answer.always ? "always_allow_category" : "approve";
      return this.command(["approve"], { decision: answer.approved ? approval : "decline" });
    });
    await Promise.race([this.ending?.promise, activeRun.done]);
    if (activeRun.result) return;
    if (answers.some((answer) => "approved" in answer)) {
      throw fatal("truncated", "The stream ended while the call waited, which stopped its run.");
    }
    // No stream is left to carry the rest of the run, but the thread has it.
    const messages = await this.#messagesOf(this.#threadId ?? "").catch((error: unknown) => {
      const notice = `The answer was taken, but the thread could not be reloaded: ${messageOf(error)}`;
      this.core.input({ notice });
      return [];
    });
    if (!activeRun.result) this.tell({ sync: { session: { running: false }, messages } });
  }

  protected async rejoin(): Promise<boolean> {
    return false;
  }

  protected abort(): void {
    this.#closeResponse();
    this.core.input("discard");
    this.core.input("abort");
  }

  protected detach(): void {
    this.activeRun?.abort();
  }

  protected afterRun(): void {
    this.#threadId = this.display()?.read().threadId ?? this.#threadId;
  }

  #closeResponse(): void {
    this.stream?.close();
    this.ending?.resolve();
  }

  async #messagesOf(id: string): Promise<unknown[]> {
    const { messages } = await this.command<{ messages?: unknown }>(["threads", id, "messages"]);
    if (Array.isArray(messages)) return messages;
    throw fatal("invalid_response", "The server sent a thread without messages.");
  }
}

function lacks(ability: string): Error {
  return fatal("unsupported", `The per-turn routes of Mastra cannot ${ability}.`);
}
