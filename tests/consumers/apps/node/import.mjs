import { createAgent } from "millrace";

const agent = createAgent({ model: "test", baseURL: process.env.GATEWAY_URL });
for await (const event of agent.stream("Coat?")) {
  if (event.type === "text.delta") console.log(event.text);
}
