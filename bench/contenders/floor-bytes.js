// Floor: read the body and do nothing with it.
export function create({ fetch, baseURL, show }) {
  let bytes = 0;
  return {
    async send() {
      const reader = (await fetch(baseURL, { method: "POST", body: "{}" })).body.getReader();
      for (let chunk; !(chunk = await reader.read()).done;) {
        bytes += chunk.value.length;
        show();
      }
    },
    result: () => ({ bytes }),
  };
}
