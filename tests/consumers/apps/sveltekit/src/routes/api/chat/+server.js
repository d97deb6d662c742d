import { createAgent } from "millrace";
import { createHandler } from "millrace/server";

const agent = () => createAgent({ model: "test", baseURL: process.env.GATEWAY_URL });
const handler = createHandler(agent, {
  secret: "the secret of the SvelteKit test app",
  authorize: () => "user",
});

export const POST = ({ request }) => handler(request);
