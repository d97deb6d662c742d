import { createAgent } from "millrace";
import { createHandler } from "millrace/server";

const agent = () => createAgent({ model: "test", baseURL: process.env.GATEWAY_URL });

export const POST = createHandler(agent, {
  secret: "the secret of the Next.js test app",
  authorize: () => "user",
});
