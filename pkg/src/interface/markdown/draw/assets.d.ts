/** The build gives a style sheet as its text. */
declare module "temml/dist/Temml-Local.css" {
  const text: string;
  export default text;
}

/** And a font in base64. */
declare module "temml/dist/Temml.woff2" {
  const base64: string;
  export default base64;
}
