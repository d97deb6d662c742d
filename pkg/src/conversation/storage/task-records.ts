// One thread's tasks in a `ChatStorage`. They are stored apart from its messages, so that a task
// can be saved by one tab while another writes a reply. Every write is a compare-and-swap.

import { fatal } from "../../shim/error.js";
import { type Message, notesOf, withNotes } from "../../shim/message.js";
import { randomId } from "../../shim/random.js";
import type { TaskRecord } from "../../shim/run/task.js";
import { sequence } from "../../shim/sequence.js";
import { applyToTask, type TaskOperation, withTask } from "../tasks/apply.js";
import { refuseNewer, VERSION } from "./format.js";
import type { ChatStorage, ItemRecord, ThreadRecord } from "./types.js";

type Fields = Omit<TaskRecord, "call">;

export class TaskRecords {
  tasks: readonly TaskRecord[] = [];
  #revision = 0;
  #isDeleted = false;
  readonly #writer = randomId();
  readonly #inOrder = sequence();

  constructor(
    private readonly storage: ChatStorage,
    private readonly scope: string,
    private readonly threadId: string,
    private readonly listeners: { changed(): void; written(thread: ThreadRecord): void },
  ) {}

  refresh(): Promise<void> {
    return this.#inOrder(() => this.#read());
  }

  apply(operation: TaskOperation): Promise<boolean> {
    return this.#inOrder(async () => {
      // What changes nothing, or is refused, must be judged by what is stored now.
      await this.#read();
      for (;;) {
        const task = this.#isDeleted ? undefined : applyToTask(this.tasks, operation);
        if (!task) return false;
        if (await this.#write(task)) return true;
        await this.#catchUp();
      }
    });
  }

  /** Leaves a tombstone, by which a tab that runs a task learns that its thread is gone. */
  erase(): Promise<void> {
    return this.#inOrder(async () => {
      await this.#read();
      while (this.#revision > 0 && !this.#isDeleted && !(await this.#write(undefined)))
        await this.#catchUp();
    });
  }

  async #catchUp(): Promise<void> {
    const before = this.#revision;
    await this.#read();
    if (this.#revision === before) throw fatal("storage", "The storage refused to write a task.");
  }

  async #read(): Promise<void> {
    const found = await this.storage.read(this.scope, this.threadId, this.#revision);
    if (!found || found.thread.revision === this.#revision) return;
    refuseNewer(found.thread, "A task");
    const read = found.items.flatMap((item) =>
      item.type === "message" ? taskIn(item.message) : [],
    );
    this.#take(found.thread, read);
  }

  /** Without a task, it deletes them all. */
  async #write(task: TaskRecord | undefined): Promise<boolean> {
    const revision = this.#revision + 1;
    const thread = {
      version: VERSION,
      id: this.threadId,
      revision,
      ...(!task && { deleted: true }),
    };
    const items = task ? [this.#itemOf(task, revision)] : [];
    if (!(await this.storage.write(this.scope, thread, items, this.#revision))) return false;
    this.#take(thread, task ? [task] : []);
    this.listeners.written(thread);
    return true;
  }

  #take(thread: ThreadRecord, changed: TaskRecord[]): void {
    this.#revision = thread.revision;
    this.#isDeleted = !!thread.deleted;
    this.tasks = thread.deleted ? [] : changed.reduce(withTask, this.tasks);
    this.listeners.changed();
  }

  #itemOf({ call, ...task }: TaskRecord, revision: number): ItemRecord {
    const message = JSON.parse(JSON.stringify(withNotes(call, { task } as object))) as Message;
    const place = { type: "message", parentId: "", order: task.order } as const;
    return { version: VERSION, id: call.id, revision, writer: this.#writer, ...place, message };
  }
}

function taskIn(message: Message): TaskRecord {
  const { task, ...millrace } = notesOf(message) as { task: Fields };
  return { ...task, call: { ...message, metadata: { ...(message.metadata as object), millrace } } };
}
