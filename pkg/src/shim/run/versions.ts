// A chat never changes a message or a part in place, so what was worked out from one holds for as
// long as it is the same object. An app may change its own, and hand them in again.

/** Stands for a message or a part as it is now. It holds none of the content. */
export type Version = object;

const versions = /* @__PURE__ */ new WeakMap<object, Version>();

export function versionOf(value: object): Version {
  let version = versions.get(value);
  if (!version) {
    version = {};
    versions.set(value, version);
  }
  return version;
}

/** For a message or a part that comes from the app, which may have changed it. */
export function forgetVersion(value: object): void {
  versions.delete(value);
}
