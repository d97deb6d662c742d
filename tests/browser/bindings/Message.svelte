<script>
  import { useMessage } from "millrace/svelte";
  import { draw, textOf } from "./common.js";

  const { chat, id } = $props();
  const message = useMessage(
    () => chat,
    () => id,
  );
</script>

<!-- Read as a store here. The app reads its own through `current`. -->
<li>{draw(id, textOf($message))}</li>
