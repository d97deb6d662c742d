<script>
  import { useChat } from "millrace/svelte";
  import { agent } from "./agent.js";

  const chat = useChat({ agent });
  let text = $state("");

  function send(event) {
    event.preventDefault();
    chat.sendMessage(text);
    text = "";
  }
</script>

<ol>
  {#each chat.messages as { id, role, parts } (id)}
    <li class={role}>
      {#each parts as part}
        {#if part.type === "text"}{part.text}{/if}
      {/each}
    </li>
  {/each}
</ol>
<form onsubmit={send}>
  <input bind:value={text} aria-label="Message" required pattern=".*\S.*" />
  <button>Send</button>
</form>
