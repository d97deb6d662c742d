import { Chat } from "./chat";

export const dynamic = "force-dynamic";

export default function Page() {
  return <Chat baseURL={process.env.GATEWAY_URL} />;
}
