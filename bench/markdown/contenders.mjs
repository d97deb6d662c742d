// Each is a page's script, which gives `window.view` the same three functions, at once or in `start`.

/** @type {(imports: string, element: string) => string} */
const inReact = (imports, element) => `
  import { createElement as h } from 'react'; import { createRoot } from 'react-dom/client'; import { flushSync } from 'react-dom';
  ${imports}
  const root = createRoot(document.body.appendChild(document.createElement('div')));
  let text = '';
  const draw = (streaming) => flushSync(() => root.render(${element}));
  window.view = { add: (more) => ((text += more), draw(true)), end: () => draw(false), hasEnded: () => document.body.textContent.includes('The end.') };`;

export const contenders = {
  floor: `
    const box = document.body.appendChild(document.createElement('div'));
    box.style.whiteSpace = 'pre-wrap';
    let last = box.appendChild(document.createElement('div'));
    window.view = { add(more) { const [first, ...rest] = more.split('\\n'); last.append(first); for (const line of rest) (last = box.appendChild(document.createElement('div'))).append(line); }, end() {}, hasEnded: () => box.textContent.includes('The end.') };`,
  streamdown: inReact(
    `import { Streamdown } from 'streamdown';`,
    `h(Streamdown, { isAnimating: streaming }, text)`,
  ),
  "streamdown-coloured": inReact(
    `import { Streamdown } from 'streamdown'; import { code } from '@streamdown/code'; const plugins = { code };`,
    `h(Streamdown, { isAnimating: streaming, plugins }, text)`,
  ),
  millrace: inReact(
    `import { Markdown } from 'millrace/react/ui';`,
    `h(Markdown, { text, streaming })`,
  ),
  "millrace-element": `
    import { createAgent, createChat } from 'millrace'; import 'millrace/element';
    let stream, opened;
    const isOpen = new Promise((resolve) => (opened = resolve));
    const fetch = async () => new Response(new ReadableStream({ start: (c) => opened((stream = c)) }), { headers: { 'content-type': 'text/event-stream' } });
    const put = (delta, finish_reason) => stream.enqueue(new TextEncoder().encode('data: ' + JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] }) + '\\n\\n'));
    window.start = async (messages) => {
      const element = document.body.appendChild(document.createElement('millrace-chat'));
      element.chat = createChat({ messages, agent: createAgent({ model: 'm', baseURL: '/v1', fetch }) });
      await window.frame();
      const done = element.chat.sendMessage('Go');
      await isOpen;
      window.view = { add: (content) => put({ content }), end: () => (put({}, 'stop'), stream.close(), done), hasEnded: () => element.shadowRoot.querySelector('.last > :last-of-type').textContent.includes('The end.') };
    };`,
};
