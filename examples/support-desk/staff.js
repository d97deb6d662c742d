import { customer, showChat } from "./chat.js";

const headers = { "x-customer": encodeURIComponent(customer), "x-staff": "Support" };
const chat = showChat(headers);
const button = document.querySelector("button");

document.querySelector("h1").textContent = `Customer: ${customer}`;

chat.subscribe(() => {
  const { autoReply = true, messages } = chat.getState();
  button.textContent = autoReply ? "Take over" : "Hand back";
  button.disabled = messages.length === 0;
});

button.addEventListener("click", async () => {
  const { threadId, autoReply = true } = chat.getState();
  const response = await fetch("/api/auto-reply", {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    body: JSON.stringify({ threadId, autoReply: !autoReply }),
  });
  if (!response.ok) alert(await response.text());
});
