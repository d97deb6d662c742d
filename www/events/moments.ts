import type { AgentEvent, Chat, ChatState } from "millrace";

/** An event that really happened, and the chat on either side of it. */
export interface Moment {
  payload: { type: string };
  before: ChatState;
  after: ChatState;
  /** The chat's events up to and including this one. */
  events: AgentEvent[];
  /** The names of the chat's methods. */
  actions: string[];
}

export interface Row {
  type: string;
  meaning: string;
  /** The field of the state that it changes. Absent for an event that only tells listeners. */
  state?: string;
  /** The part that shows it: of the chat, or without `state`, of the inspector. */
  element: string;
}

/** Adds a moment for each of the chat's events. Those from one read of the stream share their states. */
export function observe(chat: Chat, moments: Moment[]): void {
  const events: AgentEvent[] = [];
  let before = chat.getState();
  let after = before;
  let failure: Moment | undefined;
  chat.listen(
    (payload) => {
      events.push(payload);
      const now = chat.getState();
      if (now !== after) [before, after] = [after, now];
      const moment = { payload, before, after, events: [...events], actions: Object.keys(chat) };
      moments.push(moment);
      // The chat shows a failure when its run ends.
      if (failure && payload.type === "run.done") failure.after = after;
      failure = payload.type === "error" ? moment : undefined;
    },
    { includeRaw: true, includeRequests: true },
  );
}

export function fieldOf(state: ChatState, name: string): unknown {
  return state[name as keyof ChatState];
}

/** Of the moments that change what the row names, the one that shares that with the fewest others. */
export function momentFor({ type, state }: Row, moments: Moment[]): Moment | undefined {
  const ofType = moments.filter(({ payload }) => payload.type === type);
  const isTelling = ({ before, after }: Moment): boolean =>
    !state || fieldOf(before, state) !== fieldOf(after, state);
  const sharing = ({ after }: Moment): number =>
    moments.filter((other) => other.after === after && other.payload.type !== "raw").length;
  return (
    ofType.filter(isTelling).sort((first, second) => sharing(first) - sharing(second))[0] ??
    ofType[0]
  );
}

/** The innermost values that differ, as lines of `path: before → after`. */
export function differences(path: string, before: unknown, after: unknown): string[] {
  if (before === after) return [];
  if (!isObject(before) || !isObject(after)) {
    const [from, to] = [before, after].map((value) => JSON.stringify(value, null, 2) ?? "absent");
    return [`${path}: ${from} → ${to}`];
  }
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => differences(`${path}.${key}`, before[key], after[key]));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** A chat that stays at one state. Its actions do nothing. */
export function stillChat({ actions, events }: Moment, state: ChatState): Chat {
  const reading: Partial<Chat> = {
    getState: () => state,
    subscribe: (listener) => (listener(state), () => {}),
    listen: (listener) => (events.forEach((event) => listener(event)), () => {}),
  };
  return { ...Object.fromEntries(actions.map((name) => [name, () => {}])), ...reading } as Chat;
}
