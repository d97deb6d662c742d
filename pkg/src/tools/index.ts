export { askUser } from "./ask-user.js";
export { liveMcpTools, mcpTools } from "./mcp/index.js";
export { plan } from "./plan.js";
export { subagent } from "./subagent.js";
export { todos } from "./todos.js";
