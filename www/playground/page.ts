import { html, nothing, render, type TemplateResult } from "lit";
import type { KeptRecording } from "./recording.js";
import { checkAddress } from "./address.js";
import { checkModel } from "./model-check.js";
import { apps } from "./mcp.js";
import { ModelForm } from "./model-form.js";
import { serverForm } from "./server-form.js";
import {
  mockSession,
  pageSession,
  replaySession,
  serverSession,
  type Session,
} from "./sessions.js";
import { loadGguf, loadSettings, saveGguf, saveSettings, type Settings } from "./settings.js";
import { stories, type Story } from "./stories.js";

const starters = ["What is the weather in Kyoto?", "Book me a table for tonight."];

async function save(recording: KeptRecording): Promise<void> {
  const json = JSON.stringify(await recording.whole(), null, 2);
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "recording.json" }).click();
  URL.revokeObjectURL(href);
}

function lastSession(settings: Settings | undefined): Session {
  const gguf = loadGguf();
  if (gguf) return pageSession(gguf);
  return settings?.isConnected ? serverSession(settings) : mockSession();
}

export function open(root: HTMLElement): void {
  let settings = loadSettings();
  let session = lastSession(settings);
  let isFormOpen = !!(settings?.isConnected && settings.needsToken);
  let problem = isFormOpen ? "The token was not stored. Enter it again to go on." : "";
  let isConnecting = false;
  /** A story's thread is being made. */
  let isStarting = false;

  const modelForm = new ModelForm(draw, (gguf) => {
    if (gguf) begin(pageSession(gguf));
    else if (session.gguf) begin(mockSession());
  });

  function begin(next: Session): void {
    session.chat.dispose();
    session.free?.();
    saveGguf(next.gguf);
    if (next.playback) next.chat.listen(({ type }) => type === "run.done" && draw());
    [session, problem, isFormOpen] = [next, "", false];
    if (settings) saveSettings({ ...settings, isConnected: !!next.isServer });
    draw();
  }

  async function tell({ prompt }: Story, { detail: clicks }: MouseEvent): Promise<void> {
    if (clicks > 1 || isStarting) return;
    const { chat } = session;
    root.querySelector("millrace-chat")?.scrollIntoView({ block: "nearest" });
    const { messages, loading } = chat.getState();
    isStarting = true;
    try {
      if (messages.length > 0 || loading) await chat.newThread();
    } finally {
      isStarting = false;
    }
    await chat.sendMessage(prompt);
  }

  async function connect(entered: Settings, token: string | undefined): Promise<void> {
    if (isConnecting) return;
    [isConnecting, problem] = [true, ""];
    draw();
    try {
      const checked = { ...entered, baseURL: await checkAddress(entered.baseURL) };
      await checkModel(checked, token);
      settings = checked;
      begin(serverSession(settings, token));
    } catch (error) {
      problem = (error as Error).message;
    }
    isConnecting = false;
    draw();
  }

  async function play({ target }: Event): Promise<void> {
    const picker = target as HTMLInputElement;
    const file = picker.files?.[0];
    // Otherwise the same file could not be chosen again.
    picker.value = "";
    try {
      if (file) begin(await replaySession(file, settings?.thinkTags));
    } catch (error) {
      problem = `That file cannot be played: ${(error as Error).message}`;
      draw();
    }
  }

  function connection({ description, recording, playback }: Session): TemplateResult {
    const onToggle = ({ target }: Event): void => {
      isFormOpen = (target as HTMLDetailsElement).open;
      draw();
    };
    return html`<p class="connection">${description ?? "Scripted model"}</p>
      ${playback?.hasEnded ? html`<p role="status">The recording has ended.</p>` : nothing}
      ${playback?.hasEnded === false ? html`<button @click=${() => playback.next()}>Play the next reply</button>` : nothing}
      ${
        recording
          ? html`<div class="recording">
              <button @click=${() => save(recording)}>Save a recording</button>
              <button @click=${() => recording.discard()}>Start the recording afresh</button>
            </div>`
          : nothing
      }
      ${description ? html`<button @click=${() => begin(mockSession())}>Back to the script</button>` : nothing}
      ${modelForm.render()}
      <details .open=${isFormOpen} @toggle=${onToggle}>
        <summary>Use your own server</summary>
        ${serverForm(settings, isConnecting, connect)}
        ${problem ? html`<p role="alert">${problem}</p>` : nothing}
        <label>Or play a recording <input type="file" accept=".json" @change=${play} /></label>
      </details>`;
  }

  function draw(): void {
    const { chat } = session;
    const page = html`<aside>
        <h2>Stories</h2>
        <div class="choices">
          ${stories.map((story) => html`<button @click=${(event: MouseEvent) => tell(story, event)}><b>${story.title}</b> <small>${story.hint}</small></button>`)}
        </div>
        ${connection(session)}
      </aside>
      <millrace-chat
        features="suggestions ratings times search export import drafts"
        .starters=${starters}
        .apps=${apps}
        .chat=${chat}
        ><span slot="empty">Pick a story, or write a message.</span></millrace-chat
      >
      <millrace-inspector .chat=${chat}></millrace-inspector>`;
    render(page, root);
  }
  draw();
}
