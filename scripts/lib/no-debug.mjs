// Stands in for the package `debug`, which file-type imports. That one reads `localStorage` as it
// loads, for which Node prints a warning.
export default () => () => {};
