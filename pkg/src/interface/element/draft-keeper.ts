import type { ReactiveController, ReactiveControllerHost } from "lit";
import { internalsOf } from "../../conversation/chat/internals.js";
import type { Chat } from "../../conversation/chat/types.js";
import type { ChatState } from "../../shim/run/state.js";
import type { ComposerController } from "../controllers/composer.js";
import { Drafts, joinDrafts } from "../controllers/drafts.js";
import { EarlyText } from "../controllers/early-text.js";
import type { View } from "./view.js";

/** Threads with nothing in them share one draft, since there may be no way back to such a thread. */
const NEW_THREAD = "";

/** They outlive an element. Those of stored threads outlive a chat too, with their files. */
const draftsByChat = new WeakMap<Chat, Drafts>();
const draftsByScope = new Map<string, Drafts>();
const earlyTexts = new WeakMap<Chat, EarlyText>();

/** A chat that stores nothing has none. */
export function earlyTextOf(chat: Chat): EarlyText | undefined {
  const name = internalsOf(chat)?.storageName;
  if (name !== undefined && !earlyTexts.has(chat)) earlyTexts.set(chat, new EarlyText(name));
  return earlyTexts.get(chat);
}

/** The drafts of the user whom the chat has now. */
export function draftsOf(chat: Chat): Drafts {
  const scope = internalsOf(chat)?.storageScope;
  const known = scope === undefined ? draftsByChat.get(chat) : draftsByScope.get(scope);
  if (known) return known;
  const drafts = new Drafts(scope);
  if (scope === undefined) draftsByChat.set(chat, drafts);
  else draftsByScope.set(scope, drafts);
  return drafts;
}

/** Decides which draft the composer shows, and when its text moves along to another thread. */
export class DraftKeeper implements ReactiveController {
  #shown: { chat: Chat; drafts: Drafts; id: string; state: ChatState } | undefined;
  /** It stays on show for a moment after it has been deleted. */
  #deletedId: string | undefined;

  constructor(
    host: ReactiveControllerHost,
    private readonly composer: ComposerController,
  ) {
    host.addController(this);
  }

  hostConnected(): void {
    addEventListener("storage", this.composer.onStorage);
  }

  hostDisconnected(): void {
    removeEventListener("storage", this.composer.onStorage);
  }

  /** To be called before each drawing. */
  follow(state: ChatState, view: View): void {
    this.#show(state, view);
    const early = earlyTextOf(view.chat);
    const scope = this.#shown?.drafts.scope;
    const draft = this.composer.getState();
    // A thread's own draft is stored already.
    if (scope === undefined || state.loading) return early?.keep(scope ? "" : draft.text);
    const text = early?.release(scope);
    if (text) this.composer.setText(joinDrafts({ text, files: [] }, draft).text);
  }

  #show(state: ChatState, { chat, features }: View): void {
    if (this.#deletedId !== undefined && state.threadId === this.#deletedId) return;
    const drafts = draftsOf(chat);
    const before = this.#shown;
    const isWanted = drafts.scope !== undefined || features.includes("drafts");
    const id = isWanted ? draftIdOf(state) : undefined;
    if (id === undefined) {
      if (!before || (isWanted && before.drafts === drafts)) return;
      // The text stays behind with the chat or the user whose it is.
      this.composer.leaveThread({ keepsText: before.drafts === drafts });
      this.#shown = undefined;
      return;
    }
    const isSameThread = before?.state.threadId === state.threadId;
    const isSameDraft = before?.drafts === drafts && before.id === id;
    if (isSameDraft && isSameThread) return;
    this.#shown = { chat, drafts, id, state };
    if (isSameDraft) return;
    const isUserConfirmed = before?.chat === chat && before.drafts.scope === undefined;
    // An import opens a thread that was not there to choose.
    const isFromNewToNew =
      before?.id === NEW_THREAD && !before.state.threads.some((thread) => thread.id === id);
    const movesText = before?.drafts === drafts ? isSameThread || isFromNewToNew : isUserConfirmed;
    this.composer.showThread(drafts, id, { movesText });
  }

  /** Drops a deleted thread's draft. With `keepsShown`, what is in the field goes to the next thread. */
  forget(chat: Chat, threadId: string, keepsShown: boolean): void {
    // A composer that stayed on the thread would store its draft again.
    if (keepsShown || this.#shown?.id === threadId) {
      this.composer.leaveThread({ keepsText: keepsShown });
      this.#shown = undefined;
      this.#deletedId = threadId;
    }
    draftsOf(chat).delete(threadId);
  }
}

/** Nothing, while it is not known whether the thread is empty. */
function draftIdOf({ threadId, threads, messages, loading }: ChatState): string | undefined {
  if (threadId === undefined) return undefined;
  if (messages.length > 0 || threads.some(({ id, title }) => id === threadId && title))
    return threadId;
  return loading ? undefined : NEW_THREAD;
}
