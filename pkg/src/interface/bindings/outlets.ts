// Lets a framework's own components draw inside `<millrace-chat>`. They stay children of the
// element, with the app's context and styles, and a slot in its shadow root shows each in its place.

import { Observable } from "../controllers/observable.js";

/** The element's properties that hold renderers by name. */
export const RENDERER_GROUPS = [
  "toolRenderers",
  "dataRenderers",
  "approvalRenderers",
  "codeRenderers",
] as const;

export type RendererGroup = (typeof RENDERER_GROUPS)[number];

/** What the element wants drawn in one place. */
export interface Drawing {
  group: RendererGroup | "messageActions";
  /** The renderer's key in its group. */
  name: string;
  /** Tells one call or message from another. A component's state ends when it changes. */
  key: string | undefined;
  props: object;
}

/** One place in the conversation. Only its own component hears of a change in it. */
export class Outlet extends Observable<Drawing> {
  constructor(
    readonly slot: string,
    drawing: Drawing,
  ) {
    super(drawing);
  }

  show(drawing: Drawing): void {
    if (drawing.props !== this.getState().props) this.update(drawing);
  }
}

/** The outlets of one element. */
export class Outlets extends Observable<{ list: readonly Outlet[] }> {
  readonly #open = new Set<Outlet>();
  #count = 0;
  #isOwed = false;

  constructor() {
    super({ list: [] });
  }

  create(drawing: Drawing): Outlet {
    return new Outlet(`outlet:${this.#count++}`, drawing);
  }

  /** Changes are told together, so an outlet that only moves keeps its component. */
  toggle(outlet: Outlet, isOpen: boolean): void {
    if (isOpen) this.#open.add(outlet);
    else this.#open.delete(outlet);
    if (this.#isOwed) return;
    this.#isOwed = true;
    queueMicrotask(() => {
      this.#isOwed = false;
      const kept = this.getState().list.filter((it) => this.#open.has(it));
      this.update({ list: [...new Set([...kept, ...this.#open])] });
    });
  }
}

/** The app's component for a drawing, from the props of `Chat`. */
export function rendererFor<Renderer>(
  props: { [Group in Drawing["group"]]?: unknown },
  { group, name }: Drawing,
): Renderer | undefined {
  const given = props[group] as Record<string, unknown> | undefined;
  return (group === "messageActions" ? given : given?.[name]) as Renderer | undefined;
}

/** The element's properties that are passed on as they are. */
export const SETTINGS = [
  "chat",
  "labels",
  "models",
  "imageOrigins",
  "features",
  "starters",
  "hideData",
  "toolTitles",
  "apps",
] as const;
