import { html, type TemplateResult } from "lit";
import type { Dialect } from "millrace";
import type { Recording } from "millrace/testing";
import type { Settings } from "./settings.js";

/** What each dialect's path ends with. */
const paths: Record<Dialect, string> = {
  "openai-chat": "/chat/completions",
  "openai-responses": "/responses",
  anthropic: "/messages",
  gemini: "GenerateContent",
  bedrock: "/converse-stream",
};
const dialects = Object.keys(paths) as Dialect[];

export function dialectOf(exchange?: Recording["exchanges"][number]): Dialect | undefined {
  return dialects.find((dialect) => exchange?.request.url.includes(paths[dialect]));
}

export function serverForm(
  saved: Settings | undefined,
  isConnecting: boolean,
  connect: (settings: Settings, token: string | undefined) => void,
): TemplateResult {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const field = (name: string): string => String(form.get(name)).trim();
    const settings: Settings = {
      baseURL: field("baseURL"),
      model: field("model"),
      dialect: dialects.find((dialect) => dialect === field("dialect")),
      thinkTags: form.has("thinkTags"),
      needsToken: !!field("token"),
      isConnected: true,
    };
    connect(settings, field("token") || undefined);
  }
  return html`<form @submit=${submit}>
    <label
      >Base URL
      <input
        name="baseURL"
        inputmode="url"
        autocapitalize="off"
        value=${saved?.baseURL ?? ""}
        placeholder="http://localhost:11434/v1"
        required
    /></label>
    <label
      >Model
      <input
        name="model"
        autocapitalize="off"
        value=${saved?.model ?? ""}
        placeholder="qwen3"
        pattern=".*\\S.*"
        required
    /></label>
    <label
      >Dialect
      <select name="dialect">
        <option value="">From the model id</option>
        ${dialects.map((dialect) => html`<option ?selected=${dialect === saved?.dialect}>${dialect}</option>`)}
      </select>
    </label>
    <label
      >Bearer token <input name="token" type="password" placeholder="Optional" autocomplete="off"
    /></label>
    <label class="switch"
      ><input name="thinkTags" type="checkbox" ?checked=${saved?.thinkTags} /> Read think tags as
      reasoning anywhere in a reply</label
    >
    <small>The token is not stored. The server must allow this page's origin.</small>
    <button class="primary">${isConnecting ? "Connecting…" : "Connect"}</button>
  </form>`;
}
