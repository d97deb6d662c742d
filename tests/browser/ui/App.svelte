<script>
  import { useChat, useCompletion, useObject } from "millrace/svelte";
  import { Chat, useComposer, useFollow } from "millrace/svelte/ui";
  import { setContext } from "svelte";
  import { chat, objectOptions, textOf } from "./common.js";
  import Small from "./Small.svelte";
  import Weather from "./Weather.svelte";

  let unit = $state("C");
  setContext("unit", () => unit);
  const view = useChat(chat);
  const log = useFollow();
  const composer = useComposer(chat, { onSend: log.follow });
  const flags = $derived([log.isFollowing, composer.canSend, composer.isDropping, !!composer.error]);
  const place = useObject(objectOptions);
  const writer = useCompletion();
</script>

<button onclick={() => (unit = "F")}>Unit</button>
<Chat
  {chat}
  class="mine"
  labels={{ send: `Go ${unit}` }}
  toolRenderers={{ weather: Weather }}
  dataRenderers={{ stock: Small }}
  approvalRenderers={{ pay: Small }}
  codeRenderers={{ plot: Small }}
  messageActions={Small}
>
  <p {...{ slot: "empty" }}>Nothing yet</p>
</Chat>

<form {...composer.formProps} {...composer.dropProps}>
  <ol {@attach log.ref}>
    {#each view.messages as message (message.id)}<li>{textOf(message)}</li>{/each}
  </ol>
  <output id="flags">{flags.join()}</output>
  <output id="files">{composer.files.map(({ name }) => name).join()}</output>
  <textarea id="field" {...composer.fieldProps}></textarea>
  <button type="button" onclick={() => composer.pickFiles()}>Pick</button>
  <button>Post</button>
</form>

<form onsubmit={writer.handleSubmit}>
  <output id="object">{[place.object?.city, place.isLoading].join()}</output>
  <output id="completion">{writer.completion}</output>
  <input id="prompt" bind:value={writer.input} />
  <button type="button" onclick={() => place.submit("Go")}>Object</button>
</form>
