import type { Input, TaskFacts } from "../../../generated/types.js";

/** Tells a core what has changed about the tasks. Most writes change nothing that it goes by. */
export class FactSender {
  #deliveries: TaskFacts["deliveries"];
  #others: string | undefined;

  constructor(private readonly run: { input(input: Input): void }) {}

  /** Results can be long, so their list is sent only if it is another one. */
  send({ deliveries, ...others }: TaskFacts): void {
    const text = JSON.stringify(others);
    const isSameList = deliveries === this.#deliveries;
    if (isSameList && text === this.#others) return;
    this.#deliveries = deliveries;
    this.#others = text;
    this.run.input({ tasks: isSameList ? others : { ...others, deliveries } });
  }
}
