import { CopilotChat, CopilotKitProvider, useInterrupt } from "@copilotkit/react-core/v2";
import { createRoot } from "react-dom/client";

function Chat() {
  useInterrupt({
    render: ({ resolve }) => <button onClick={() => resolve({ approved: true })}>Approve</button>,
  });
  return <CopilotChat threadId="t" />;
}

createRoot(document.querySelector("main")).render(
  <CopilotKitProvider runtimeUrl="/api/copilotkit" enableInspector={false}>
    <Chat />
  </CopilotKitProvider>,
);
