// Plays the model, so that the example needs no key.

import { turn } from "millrace/testing";

export function playModel({ body: { messages } }) {
  const asked = JSON.stringify(messages.findLast(({ role }) => role === "user").content);
  const order = /\d{4}/.exec(asked)?.[0];
  const last = messages.at(-1);
  if (last.role === "tool") return afterTool(JSON.stringify(last.content), order);

  if (asked.includes("Reminder:")) return turn.text("Here is your reminder. Is all well?");
  if (asked.includes("Carrier:")) return turn.text(`Good news: order ${order} has shipped.`);
  if (/remind/i.test(asked)) {
    return turn.toolCall("remind", { seconds: Number(/\d+/.exec(asked)?.[0] ?? 10) });
  }
  if (/voucher/i.test(asked)) return turn.toolCall("giveVoucher", { euros: 20 });
  if (/how long/i.test(asked)) return turn.text("A supervisor usually answers within the hour.");
  if (/person/i.test(asked)) return turn.toolCall("callPerson", {});
  if (order) return turn.toolCall("findOrder", { order });
  const steps = Array.from(
    { length: 12 },
    (_, at) => `${at + 1}. This reply is still being written.`,
  );
  return turn.text(
    `Reload the page now, or open it in another browser.\n\n${steps.join("\n")}\n\nThen ask me to refund order 1001.`,
  );
}

function afterTool(result, order) {
  if (result.includes("waits for the approval")) return turn.text("I have asked a supervisor.");
  if (result.includes("grantedBy")) return turn.text("Your voucher has been approved.");
  if (result.includes("giveVoucher")) return turn.text("I cannot give you a voucher.");
  if (result.includes("delivered")) {
    return turn.toolCall("refund", { order }, { text: "I found your kettle, and can refund it." });
  }
  if (result.includes("refunded")) return turn.text("That order has been refunded already.");
  if (result.includes("euros")) return turn.text("The money is on its way back.");
  if (result.includes("reminder")) return turn.text("I will come back to you.");
  if (result.includes("person")) return turn.text("A colleague will be with you shortly.");
  return turn.text("Nothing was refunded.");
}
