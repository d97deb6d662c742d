<script>
  import { createAgent } from "millrace";
  import { useChat } from "millrace/svelte";
  import { onMount, untrack } from "svelte";

  const { data } = $props();
  const agent = createAgent({ model: "test", baseURL: untrack(() => data.baseURL) });
  const greeting = { id: "0", role: "assistant", parts: [{ type: "text", text: "Ask away." }] };
  const chat = useChat({ agent, messages: [greeting] });
  let isHydrated = $state(false);
  onMount(() => (isHydrated = true));
</script>

<button disabled={!isHydrated} onclick={() => chat.sendMessage("Coat?")}>Send</button>
<output>{chat.status}</output>
<p>{chat.error?.message}</p>
<ul>
  {#each chat.messages as { id, parts } (id)}
    <li>{parts.map((part) => part.text).join("")}</li>
  {/each}
</ul>
