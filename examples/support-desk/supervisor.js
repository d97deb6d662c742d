import { html, render } from "lit";
import { repeat } from "lit/directives/repeat.js";

const headers = { "x-supervisor": "Supervisor", "content-type": "application/json" };

async function decide({ userId, threadId, toolCallId }, approved) {
  const body = JSON.stringify({ userId, threadId, toolCallId, approved });
  const response = await fetch("/api/approvals", { method: "POST", headers, body });
  if (!response.ok) alert(await response.text());
  await show();
}

const row = (call) =>
  html`<li>
    A voucher of €${call.input.euros} for ${decodeURIComponent(call.userId)}
    <button @click=${() => decide(call, true)}>Approve</button>
    <button @click=${() => decide(call, false)}>Deny</button>
  </li>`;

async function show() {
  const calls = await (await fetch("/api/approvals", { headers })).json();
  const rows = repeat(calls, ({ threadId, toolCallId }) => `${threadId} ${toolCallId}`, row);
  render(
    calls.length > 0
      ? html`<ul>
          ${rows}
        </ul>`
      : html`<p>Nothing waits.</p>`,
    document.querySelector("main"),
  );
}

await show();
setInterval(show, 2000);
