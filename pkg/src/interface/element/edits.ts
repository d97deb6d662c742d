import type { ReactiveControllerHost } from "lit";
import type { FilePart, Message } from "../../shim/message.js";

export interface Edit {
  message: Message;
  threadId: string | undefined;
  /** What is in the field. */
  text: string;
  /** Set once a file has been added or taken out. */
  files?: (FilePart | File)[];
  /** The field takes the focus when it is next drawn. */
  wantsFocus: boolean;
}

/** The open editors. They are kept apart from the messages, which another version can replace. */
export class Edits {
  /** Changes whenever the messages must be drawn again for an editor. */
  version = 0;
  readonly #byId = new Map<string, Edit>();

  constructor(private readonly host: ReactiveControllerHost) {}

  get(id: string): Edit | undefined {
    return this.#byId.get(id);
  }

  open(edit: Edit): void {
    this.#byId.set(edit.message.id, edit);
    this.#redraw();
  }

  close({ message }: Edit): void {
    this.#byId.delete(message.id);
    this.#redraw();
  }

  clear(): void {
    this.#byId.clear();
  }

  /** Those of this thread whose message is not in the version on show. */
  displaced(threadId: string | undefined, messages: readonly Message[]): Edit[] {
    return [...this.#byId.values()].filter(
      (edit) => edit.threadId === threadId && !messages.some(({ id }) => id === edit.message.id),
    );
  }

  #redraw(): void {
    this.version++;
    this.host.requestUpdate();
  }
}
