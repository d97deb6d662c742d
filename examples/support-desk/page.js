import { createChat } from "millrace";
import "millrace/element";
import { connect } from "millrace/remote";

const customer = new URLSearchParams(location.search).get("customer") ?? "guest";

document.querySelector("millrace-chat").chat = createChat({
  agent: connect({
    protocol: "millrace",
    url: "/api/chat",
    threads: "server",
    headers: { "x-customer": encodeURIComponent(customer) },
    body: () => ({ page: location.pathname }),
  }),
});
