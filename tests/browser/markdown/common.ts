// Each surface's page gives `start(parent)` and `toHtml(props)`, and the tests drive it through `show`.

export const frames = async () => {
  for (let count = 0; count < 2; count++) await new Promise(requestAnimationFrame);
};

export function install(start) {
  const draw = start(document.querySelector("main"));
  const scope = () => document.querySelector("millrace-chat")?.shadowRoot ?? document;
  Object.assign(window, {
    show: async (text, props = {}) => (await draw({ text, ...props }), frames()),
    all: (selector) => [...scope().querySelectorAll(`[part=markdown] ${selector}`)],
  });
}
