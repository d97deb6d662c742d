import { html, nothing, type TemplateResult } from "lit";
import { AsyncDirective, directive } from "lit/async-directive.js";
import { guard } from "lit/directives/guard.js";
import { repeat } from "lit/directives/repeat.js";
import { parseIfJson } from "../../controllers/questions.js";
import { button, icon } from "../controls.js";
import { defaultLabels } from "../labels.js";
import { preview, toText, valueBlock } from "../text.js";
import type { Entry, TracedRequest, TraceSpan } from "./trace.js";

const MOST_ROWS = 300;

const duration = (ms: number): string =>
  ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(2)} s`;

const hint = (text: string): TemplateResult => html`<p class="hint muted">${text}</p>`;

export function timeline(spans: TraceSpan[], now: number): TemplateResult {
  if (spans.length === 0) return hint("Runs, steps and tools appear here as they happen.");
  return html`<ol>
    ${spans.slice(-MOST_ROWS).map((span) => spanRow(span, now))}
  </ol>`;
}

function spanRow(span: TraceSpan, now: number): TemplateResult {
  const { run = span, start, end = now, firstTokenMs, usage, outcome } = span;
  const share = (ms: number): number => (100 * ms) / ((run.end ?? now) - run.start || 1);
  const { inputTokens, outputTokens = 0, cost, estimated } = usage ?? {};
  const facts = [
    outcome ?? "running",
    firstTokenMs !== undefined && `first token ${duration(firstTokenMs)}`,
    inputTokens !== undefined && `${inputTokens} in, ${outputTokens} out`,
    cost !== undefined && `cost ${Number(cost.toPrecision(4))}`,
    estimated && "estimated",
  ];
  // As properties, which a content security policy allows.
  const indent = `padding-inline-start: ${span.depth * 0.6}rem`;
  const extent = `margin-inline-start: ${share(start - run.start)}%; width: ${share(end - start)}%`;
  return html`<li
    class="span ${span.kind}"
    part="span"
    data-depth=${span.depth}
    data-outcome=${outcome ?? nothing}
  >
    <div class="row" .style=${indent}>
      <bdi class="name" title=${span.name}>${span.name}</bdi>
      <span class="facts muted"
        >${facts.flatMap((fact) => (fact ? fact.replaceAll(" ", "\u00a0") : [])).join(" · ")}</span
      >
      <span class="time">${duration(end - start)}</span>
    </div>
    <div class="track"><div class="bar" .style=${extent}></div></div>
  </li>`;
}

export function eventList(
  entries: Entry[],
  filter: string,
  showRequest: (id: string) => void,
): TemplateResult {
  const wanted = filter.trim().toLowerCase();
  const matches = wanted ? entries.filter((entry) => searchable(entry).includes(wanted)) : entries;
  if (matches.length === 0) return hint(wanted ? "No event matches." : "No events yet.");
  const link = ({ request }: Entry): unknown =>
    request ? button(`Request ${request.number}`, () => showRequest(request.id), "link") : nothing;
  const row = (entry: Entry): TemplateResult =>
    html`<li class="entry" part="entry">
      <span class="time muted">${duration(entry.at)}</span>
      <div>
        ${entry.events.map(({ type, seq, runId, ...fields }) =>
          folded("event", type, gist(fields), { type, seq, runId, ...fields }),
        )}
      </div>
      <div>
        ${entry.raw ? folded("frame", "frame", news(entry.raw), entry.raw.data) : link(entry)}
      </div>
    </li>`;
  return html`${matches.length > MOST_ROWS ? hint(`The last ${MOST_ROWS} of ${matches.length}. Filter to see others.`) : nothing}
    <ol>
      ${repeat(
        matches.slice(-MOST_ROWS),
        (entry) => entry,
        (entry) => guard([entry.events.length], () => row(entry)),
      )}
    </ol>`;
}

export function requestList(
  requests: TracedRequest[],
  filter: string,
  showFrames: (request: TracedRequest) => void,
): TemplateResult {
  const wanted = filter.trim().toLowerCase();
  const has = (text: unknown): boolean => `${text ?? ""}`.toLowerCase().includes(wanted);
  const matches = wanted
    ? requests.filter((one) => [one.url, one.status, one.body].some(has))
    : requests;
  if (matches.length === 0) return hint(wanted ? "No request matches." : "No requests yet.");
  const row = (request: TracedRequest): TemplateResult => {
    const { number, method, url, status, isOver, frames } = request;
    return html`<li class="request" part="request">
      <div class="row">
        <span class="name">${number} ${method}</span><span class="url">${url}</span>
        <span class="time ${(status ?? 0) >= 400 ? "danger" : ""}"
          >${status ?? (isOver ? "no answer" : "waiting")}</span
        >
      </div>
      ${guard([request], () => bodyOf(request))}
      ${frames > 0 ? button(frames === 1 ? "1 frame" : `${frames} frames`, () => showFrames(request), "link") : nothing}
    </li>`;
  };
  return html`<ol>
    ${repeat(matches, (request) => request, row)}
  </ol>`;
}

function bodyOf({ body }: TracedRequest): unknown {
  if (!body) return nothing;
  return folded(
    "body",
    "body",
    `${body.length.toLocaleString("en")} characters`,
    parseIfJson(body),
  );
}

/** A provider's frames all begin alike, so this starts at the first field that differs. */
function news({ data, previous }: NonNullable<Entry["raw"]>): string {
  const text = toText(data);
  const before = toText(previous);
  let same = 0;
  while (same < text.length && text[same] === before[same]) same++;
  const field = text.lastIndexOf('"', text.lastIndexOf('":', same) - 1);
  return field > 1 ? `…${text.slice(field, field + 200)}` : text.slice(0, 200);
}

/** `run.done` holds the whole conversation, and so would match any filter. */
function searchable({ events, raw }: Entry): string {
  const own = events.map((event) => (event.type === "run.done" ? event.type : event));
  return toText([own, raw?.data]).toLowerCase();
}

function gist(fields: Record<string, unknown>): string {
  const { partId, toolCallId, messageId, idempotencyKey, requestId, body, result, ...rest } =
    fields;
  return preview(result ? { status: (result as { status: string }).status } : rest);
}

export function stateList(state: object): unknown {
  return repeat(
    Object.entries(state),
    ([name]) => name,
    ([name, value]) => guard([value], () => folded("field", name, outline(value), value)),
  );
}

function outline(value: unknown): string {
  return Array.isArray(value) ? `[${value.length}]` : preview(value) || "{}";
}

/** A line that unfolds to a value, which is not turned into text until then. */
class Folded extends AsyncDirective {
  #isOpen = false;

  render(part: string, name: string, summary: string, value: unknown): TemplateResult {
    const onToggle = ({ target }: Event): void => {
      this.#isOpen = (target as HTMLDetailsElement).open;
      this.setValue(this.render(part, name, summary, value));
    };
    return html`<details part=${part} @toggle=${onToggle}>
      <summary>
        ${icon("next")}<span class="name">${name}</span><span class="fill muted">${summary}</span>
      </summary>
      ${this.#isOpen ? valueBlock(value, defaultLabels, 200_000) : nothing}
    </details>`;
  }
}

const folded = directive(Folded);
