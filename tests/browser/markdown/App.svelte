<script>
  import { Markdown } from "millrace/svelte/ui";
  import Own from "./Own.svelte";

  let { current } = $props();
  const components = { a: Own, img: Own, table: Own, code: Own };
</script>

<Markdown {...$current} components={$current.isCustom ? components : undefined} />
