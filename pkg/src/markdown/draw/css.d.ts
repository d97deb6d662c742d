/** The build gives a style sheet as its text. */
declare module "temml/dist/Temml-Local.css" {
  const text: string;
  export default text;
}
