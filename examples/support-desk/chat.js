// The chat that the customer's page and the staff's page share.

import { html } from "lit";
import { createChat } from "millrace";
import "millrace/element";
import { connect } from "millrace/remote";

export const customer = new URLSearchParams(location.search).get("customer") ?? "guest";

/** A line of plain words for a call, in place of its card with JSON. */
const line = (doing, done) => (part) => {
  if (part.state === "output-available") return done(part.input, part.output);
  if (part.state === "output-error") return part.errorText;
  return part.state === "output-denied" ? "Declined." : doing;
};

function refundPrompt({ id, input }, chat) {
  const respond = (approved) => () => chat.addToolApprovalResponse({ id, approved });
  return html`<p>Refund order ${input.order}?</p>
    <button class="primary" part="button" @click=${respond(true)}>Approve</button>
    <button part="button" @click=${respond(false)}>Deny</button>`;
}

export function showChat(headers) {
  const chat = createChat({
    agent: connect({ protocol: "millrace", url: "/api/chat", threads: "server", headers }),
  });
  Object.assign(document.querySelector("millrace-chat"), {
    chat,
    approvalRenderers: { refund: refundPrompt },
    toolTitles: { giveVoucher: "Your voucher" },
    toolRenderers: {
      findOrder: line("Looking up the order…", ({ order }, { item }) => `Order ${order}: ${item}`),
      refund: line("Preparing the refund…", (_, { euros }) => `Refunded €${euros}.`),
      remind: line(
        "Setting a reminder…",
        ({ seconds }) => `Reminder set for ${seconds} s from now.`,
      ),
      giveVoucher: line(
        "Asking for a voucher…",
        ({ euros }) => `Asked for a voucher of €${euros}.`,
      ),
      await_task: line("Checking…", (_, { output }) =>
        output ? `Voucher code: ${output.code}` : "No voucher.",
      ),
      callPerson: line("Calling a colleague…", () => "Passed to the support team."),
    },
  });
  return chat;
}
