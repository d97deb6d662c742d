import { html, nothing, render, type TemplateResult } from "lit";
import { keyed } from "lit/directives/keyed.js";
import type { MillraceChat } from "millrace/element";
import { code } from "../code.js";
import { playLocalScenes } from "./local-scenes.js";
import { mastraEvents } from "./mastra-events.js";
import { playMastraScenes } from "./mastra-scenes.js";
import { differences, fieldOf, type Moment, momentFor, type Row, stillChat } from "./moments.js";
import { ownRows } from "./own-rows.js";

interface Entry extends Row {
  moment: Moment | undefined;
}

async function playAll(): Promise<Record<string, Entry[]>> {
  const [local, mastra] = await Promise.all([playLocalScenes(), playMastraScenes()]);
  const entries = (rows: readonly Row[], moments: Moment[]): Entry[] =>
    rows.map((row) => ({ ...row, moment: momentFor(row, moments) }));
  const own = [...local, ...mastra.own];
  return {
    Millrace: entries(ownRows(own), own),
    Mastra: entries(mastraEvents, mastra.frames),
  };
}

/** Unfolds the parts of that name, so that what changed can be seen. */
async function unfold(chat: MillraceChat | null, name: string): Promise<void> {
  await chat?.updateComplete;
  const selector = `details[part~="${name}"], [part~="${name}"] details`;
  for (const details of chat?.renderRoot.querySelectorAll<HTMLDetailsElement>(selector) ?? [])
    details.open = true;
}

export async function open(root: HTMLElement): Promise<void> {
  render(html`<p class="waiting faint">Playing every event…</p>`, root);
  const groups = await playAll();
  const hashOf = (group: string, { type }: Entry): string =>
    `#events/${group.toLowerCase()}/${type}`;
  const byHash = new Map(
    Object.entries(groups).flatMap(([name, entries]) =>
      entries.map((entry) => [hashOf(name, entry), entry]),
    ),
  );
  const chosenByUrl = () =>
    (byHash.get(location.hash) ?? byHash.get("#events/millrace/approval.requested")) as Entry;
  let chosen = chosenByUrl();
  let side: "before" | "after" = "after";
  let filter = "";

  const change = (action: (event: Event) => unknown) => (event: Event) => {
    action(event);
    draw();
  };

  function choose(hash: string): void {
    [chosen, side] = [byHash.get(hash) ?? chosen, "after"];
    location.hash = hash;
  }

  function list(name: string, entries: Entry[]): TemplateResult {
    const buttons = entries
      .filter(({ type }) => type.toLowerCase().includes(filter.toLowerCase()))
      .map(
        (entry) =>
          html`<button
            aria-current=${entry === chosen}
            @click=${change(() => choose(hashOf(name, entry)))}
          >
            <code>${entry.type}</code>
          </button>`,
      );
    return html`<section aria-label=${name}>
      <h2>${name} <small>${buttons.length}</small></h2>
      ${buttons}
    </section>`;
  }

  function details({ type, meaning, state, element, moment }: Entry): TemplateResult {
    if (!moment) return html`<p role="alert">No scene caused ${type}.</p>`;
    const chat = stillChat(moment, moment[side]);
    const changes =
      state && differences(state, fieldOf(moment.before, state), fieldOf(moment.after, state));
    const sides = (["before", "after"] as const).map(
      (name) =>
        html`<button aria-pressed=${name === side} @click=${change(() => (side = name))}>
          ${name}
        </button>`,
    );
    return html`<article>
        <h2>${type}</h2>
        <p>${meaning}.</p>
        <h3>State</h3>
        ${changes ? html`<pre class="changes" tabindex="0"><code>${changes.join("\n")}</code></pre>` : html`<p class="faint">None. It only tells listeners.</p>`}
        <h3>Payload</h3>
        ${code(JSON.stringify(moment.payload, null, 2), "json")}
      </article>
      <figure>
        <figcaption>
          <span>${state ? "A still picture of" : "Shown in"} <code>::part(${element})</code></span
          >${state ? sides : nothing}
        </figcaption>
        ${keyed(moment, state ? html`<millrace-chat inert .chat=${chat}></millrace-chat>` : html`<millrace-inspector .chat=${chat} tab="events"></millrace-inspector>`)}
      </figure>`;
  }

  function draw(): void {
    const onFilter = change(({ target }) => (filter = (target as HTMLInputElement).value.trim()));
    const page = html`<aside>
        <input
          type="search"
          aria-label="Filter types"
          placeholder="Filter types"
          @input=${onFilter}
        />
        ${Object.entries(groups).map(([name, entries]) => list(name, entries))}
      </aside>
      ${details(chosen)}`;
    render(page, root);
    void unfold(root.querySelector<MillraceChat>("millrace-chat"), chosen.element);
  }

  function reveal(): void {
    draw();
    root.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  addEventListener("hashchange", () => {
    if (!location.hash.startsWith("#events") || chosenByUrl() === chosen) return;
    chosen = chosenByUrl();
    side = "after";
    reveal();
  });
  reveal();
}
