// Reads each file as soon as it is attached, so that a problem shows before the message is sent.

import { internalsOf } from "../../conversation/chat/internals.js";
import type { Chat } from "../../conversation/chat/types.js";
import { messageOf } from "../../shim/error.js";
import { leftOutOf, NO_DATA, withLeftOut } from "../../shim/files/left-out.js";
import { loadFileReader } from "../../shim/files/load.js";
import type { FilePart, LeftOut } from "../../shim/message.js";
import { pacer } from "../../shim/run/pace.js";
import { originalOf } from "./draft-files.js";

export interface Attachment {
  file: File;
  /** `working` while it is read, converted or uploaded. */
  status: "working" | "ready" | "failed";
  /** Why it `failed`. `text` gives the name, the cause and the remedy. */
  problem?: LeftOut;
}

interface Job {
  shown: Attachment;
  /** What is sent, once the file has been read. */
  parts?: FilePart[];
  controller: AbortController;
  /** Never rejects. */
  done?: Promise<void>;
}

/** The person means to send such a file and can still mend it, so the message waits. */
export function blocksSending({ problem }: Attachment): boolean {
  return problem?.cause === "unreadable" || problem?.cause === "unprepared";
}

export class AttachmentList {
  /** A file keeps its job while its thread's draft is not on show. */
  #jobs = new WeakMap<File, Job>();
  #chat: Chat | undefined;
  #model: string | undefined;

  constructor(private readonly onChange: () => void) {}

  /** Whether the app uploads or converts files, which may take long. */
  get arePrepared(): boolean {
    return !!(this.#chat && internalsOf(this.#chat)?.fileOptions.prepareFile);
  }

  /** Follows a chat's options, and its choice of model. */
  use(chat: Chat, files: readonly File[]): void {
    const { model, mode } = chat.getState();
    const chatBefore = this.#chat;
    const modelBefore = this.#model;
    this.#chat = chat;
    this.#model = `${mode} ${model}`;
    if (!chatBefore || internalsOf(chat) !== internalsOf(chatBefore)) {
      for (const file of files) this.forget(file);
      this.#jobs = new WeakMap();
    } else if (this.#model !== modelBefore) {
      for (const job of files.flatMap((file) => this.#jobs.get(file) ?? [])) {
        if (job.parts) job.done = this.#finish(job, job.parts);
      }
    }
  }

  /** How these files stand. It starts to read any that is new, or that now has room. */
  list(files: readonly File[]): Attachment[] {
    let position = 0;
    return files.map((file) => {
      const problem = this.#jobs.get(file)?.shown.problem;
      if (problem?.cause === "too-many" && position < Number(problem.limit)) this.forget(file);
      const { shown } = this.#jobs.get(file) ?? this.#start(file, position);
      if (shown.status !== "failed") position++;
      return shown;
    });
  }

  /** Cancels the work on a file. If it is listed again, that starts afresh. */
  forget(file: File): void {
    this.#jobs.get(file)?.controller.abort();
    this.#jobs.delete(file);
  }

  async settled(files: readonly File[]): Promise<void> {
    await Promise.all(files.map((file) => this.#jobs.get(file)?.done));
  }

  /** Fails each file that is a folder, or was saved again after it was read. */
  async checkUnchanged(files: readonly File[]): Promise<void> {
    const check = async (file: File): Promise<void> => {
      const job = this.#jobs.get(file);
      try {
        await file.slice(0, 1).arrayBuffer();
      } catch (error) {
        // What was read is still what the person chose, if the file has only been moved.
        if (!job || (job.parts && (error as Error).name === "NotFoundError")) return;
        job.controller.abort();
        const part = unreadable(file, error);
        job.parts = [part];
        job.shown = { file, status: "failed", problem: leftOutOf(part) };
      }
    };
    await Promise.all(files.map(check));
  }

  /** A file that is still being read is left to the chat, which keeps it with its thread. */
  toSend(files: readonly File[]): (File | FilePart)[] {
    return files.flatMap<File | FilePart>((file) => this.#jobs.get(file)?.parts ?? file);
  }

  #start(file: File, position: number): Job {
    const job: Job = { shown: { file, status: "working" }, controller: new AbortController() };
    const options = (this.#chat && internalsOf(this.#chat)?.fileOptions) ?? {};
    this.#jobs.set(file, job);
    job.done = Promise.all([loadFileReader(), originalOf(file)])
      .then(([{ readFile }, original]) =>
        readFile(original, position, options, job.controller.signal),
      )
      .catch((error: unknown) => [unreadable(file, error)])
      .then((parts) => this.#finish(job, parts));
    return job;
  }

  async #finish(job: Job, parts: FilePart[]): Promise<void> {
    const { signal } = job.controller;
    if (signal.aborted) return;
    job.parts = parts;
    // The pieces of a long image are all of one kind.
    const part = parts[0] as FilePart;
    const model = this.#model;
    const problem = leftOutOf(part) ?? (await this.#modelProblem(part));
    if (signal.aborted) return;
    if (model !== this.#model) return this.#finish(job, parts);
    const { file } = job.shown;
    job.shown = problem ? { file, status: "failed", problem } : { file, status: "ready" };
    this.onChange();
  }

  async #modelProblem(part: FilePart): Promise<LeftOut | undefined> {
    try {
      const isLink = !/^data:/i.test(part.url);
      const { contentsOf, documentIn } = await loadFileReader();
      const contents = await contentsOf(part);
      const type = { mediaType: part.mediaType, isLink, isText: "text" in contents };
      const cause = await (this.#chat && internalsOf(this.#chat)?.checkFile(type));
      if (cause !== "unsupported" || isLink)
        return cause && leftOutOf(withLeftOut(part, { cause }));
      const document = await documentIn(part, pacer());
      return "text" in document
        ? undefined
        : leftOutOf(withLeftOut(part, { cause: document.problem }));
    } catch {
      // It is not known beforehand, then. The run tells of a file that it leaves out.
      return undefined;
    }
  }
}

function unreadable({ name, type }: File, error: unknown): FilePart {
  const file: FilePart = { type: "file", mediaType: type, url: NO_DATA, filename: name };
  return withLeftOut(file, { cause: "unreadable", details: messageOf(error) });
}
