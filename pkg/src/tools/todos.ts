import type { Todo } from "../../generated/types.js";
import { internalsOf, type Tool } from "../shim/agent/tool.js";

type TodoInput = Omit<Todo, "id"> & { id?: string };

/**
 * Lets the model keep a list, which `state.todos` and `useTodos` follow.
 *
 * @example
 * const agent = createAgent({ model, baseURL, tools: { todos: todos() } });
 */
export function todos(
  options: { description?: string } = {},
): Tool<{ todos: TodoInput[] }, { todos: Todo[] }> {
  return {
    description:
      options.description ??
      "Keep a to-do list for work of several steps. Send the whole list each time, and update it as you go.",
    inputSchema: {
      type: "object",
      properties: {
        todos: {
          type: "array",
          items: {
            type: "object",
            properties: {
              id: { type: "string" },
              content: { type: "string" },
              status: { type: "string", enum: ["pending", "in_progress", "completed"] },
            },
            required: ["content", "status"],
          },
        },
      },
      required: ["todos"],
    },
    idempotent: true,
    execute(input, context) {
      const taken = new Set<string>();
      const list = input.todos.map(({ id, content, status }, index): Todo => {
        // Interfaces key their rows by id, and models do repeat them.
        let unique = id || String(index + 1);
        while (taken.has(unique)) unique += "'";
        taken.add(unique);
        return { id: unique, content, status };
      });
      internalsOf(context).report({ todos: list });
      return { todos: list };
    },
  };
}
