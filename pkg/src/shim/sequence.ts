/** Runs a task once those given before it have settled, and gives its outcome. */
export type Sequence = <Value>(task: () => Promise<Value>) => Promise<Value>;

/** A queue of tasks that run one at a time. One that fails does not stop the rest. */
export function sequence(): Sequence {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const done = last.then(task);
    last = done.catch(() => {});
    return done;
  };
}
