import { html, nothing, render } from "lit";
import type { Chat } from "millrace";
import { indexedDBStorage } from "millrace/storage";
import { record, type Recorder, replay } from "millrace/testing";
import { chatWith, type Server } from "./chat.js";
import { mockServer } from "./mock.js";
import { dialectOf, serverForm } from "./server-form.js";
import { stories, type Story } from "./stories.js";

interface Session {
  chat: Chat;
  /** Absent for the mock. */
  description?: string;
  recorder?: Recorder;
}

const storage = indexedDBStorage({ name: "millrace-demo" });
const mockSession = (): Session => ({ chat: chatWith(mockServer(), storage) });

function serverSession(server: Server): Session {
  const recorder = record();
  const description = `${server.model} at ${server.baseURL}`;
  return { chat: chatWith({ ...server, fetch: recorder }), description, recorder };
}

async function replaySession(file: File): Promise<Session> {
  const recording = JSON.parse(await file.text());
  const fetch = replay(recording, { delayMs: 20 });
  const chat = chatWith({
    model: "recording",
    baseURL: "/replay",
    dialect: dialectOf(recording),
    fetch,
  });
  return { chat, description: `${file.name}: send anything to play its next reply` };
}

function save(recorder: Recorder): void {
  const href = `data:application/json,${encodeURIComponent(JSON.stringify(recorder, null, 2))}`;
  Object.assign(document.createElement("a"), { href, download: "recording.json" }).click();
}

export function open(root: HTMLElement): void {
  let session = mockSession();
  let problem = "";

  function begin(next: Session): void {
    session.chat.dispose();
    [session, problem] = [next, ""];
    draw();
  }

  async function tell({ prompt }: Story): Promise<void> {
    const { chat } = session;
    root.querySelector("millrace-chat")?.scrollIntoView({ block: "nearest" });
    await chat.newThread();
    await chat.sendMessage(prompt);
  }

  async function play({ target }: Event): Promise<void> {
    const file = (target as HTMLInputElement).files?.[0];
    try {
      if (file) begin(await replaySession(file));
    } catch (error) {
      problem = `That file cannot be played: ${(error as Error).message}`;
      draw();
    }
  }

  function draw(): void {
    const { chat, description, recorder } = session;
    const page = html`<aside>
        <h2>Stories</h2>
        <div class="choices">
          ${stories.map((story) => html`<button @click=${() => tell(story)}><b>${story.title}</b> <small>${story.hint}</small></button>`)}
        </div>
        <p class="connection">${description ?? "Scripted model"}</p>
        ${recorder ? html`<button @click=${() => save(recorder)}>Save a recording</button>` : nothing}
        ${description ? html`<button @click=${() => begin(mockSession())}>Back to the script</button>` : nothing}
        <details>
          <summary>Use your own server</summary>
          ${serverForm((server) => begin(serverSession(server)))}
          <label>Or play a recording <input type="file" accept=".json" @change=${play} /></label>
          <small role="status">${problem}</small>
        </details>
      </aside>
      <millrace-chat .chat=${chat}
        ><span slot="empty">Pick a story, or write a message.</span></millrace-chat
      >
      <millrace-inspector .chat=${chat}></millrace-inspector>`;
    render(page, root);
  }
  draw();
}
