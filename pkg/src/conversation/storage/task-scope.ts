/** A thread's tasks are stored under its own id, as a thread of this other chat. */
export function taskScopeOf(chatId: string): string {
  return `millrace-tasks:${chatId}`;
}
