<script>
  import { createChat } from "millrace";
  import { useChat, useChatSelector } from "millrace/svelte";
  import { agent, describeError, question } from "./agent.js";
  import Message from "./Message.svelte";

  const chat = createChat({ agent });
  const view = useChat(chat);
  const status = useChatSelector(chat, (state) => state.status);
</script>

<button onclick={() => view.sendMessage(question)}>Send</button>
<button onclick={() => view.stop()}>Stop</button>
<output>{status.current}</output>
<!-- Read as a store here, and through its getters below. -->
<p>{describeError($view.error)}</p>
<ul>
  {#each view.messages as { id } (id)}
    <Message {chat} {id} />
  {/each}
</ul>
