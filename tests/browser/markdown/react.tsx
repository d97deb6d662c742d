import { Markdown } from "millrace/react/ui";
import { StrictMode } from "react";
import { flushSync } from "react-dom";
import { createRoot, hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";

const components = {
  a: ({ href, children }) => <u data-href={href}>{children}</u>,
  img: ({ src, alt }) => <i data-src={src}>{alt}</i>,
  table: ({ children }) => <table className="own">{children}</table>,
  code: ({ code, language, streaming, children }) =>
    language === "mermaid" ? <figure data-open={streaming}>{code}</figure> : children,
};

const app = ({ isCustom, ...props }) => (
  <StrictMode>
    <Markdown {...props} components={isCustom ? { ...components } : undefined} />
  </StrictMode>
);

export const toHtml = (props) => renderToString(app(props));

export function start(parent) {
  let root;
  return (props) => {
    if (!root && parent.firstChild) root = hydrateRoot(parent, app(props));
    else flushSync(() => (root ??= createRoot(parent)).render(app(props)));
  };
}
