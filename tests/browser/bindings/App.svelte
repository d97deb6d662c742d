<script>
  import { useChat, useTodos } from "millrace/svelte";
  import { describe, draw } from "./common.js";
  import Message from "./Message.svelte";

  let { source } = $props();
  export const update = (next) => (source = next);

  const view = useChat(() => source);
  const todos = useTodos(() => view.chat);
</script>

<div>
  <button onclick={() => view.sendMessage("Hi")}>Send</button>
  <output>{describe(view)}</output>
  <p>{draw("todos", todos.current.length)}</p>
  <ul>
    {#each view.messages as { id }, index (index)}
      <Message chat={view.chat} {id} />
    {/each}
  </ul>
</div>
