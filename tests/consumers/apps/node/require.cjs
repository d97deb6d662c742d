/* eslint-disable @typescript-eslint/no-require-imports */
const { createAgent } = require("millrace");

const agent = createAgent({ model: "test", baseURL: process.env.GATEWAY_URL });
agent.stream("Coat?", {
  onEvent: (event) => event.type === "text.delta" && console.log(event.text),
});
