export { askUser } from "./ask-user.js";
export { mcpTools } from "./mcp.js";
export { subagent } from "./subagent.js";
export { todos } from "./todos.js";
