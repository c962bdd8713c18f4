// Relies on: the name and the first line of swc's helper for decorators' metadata, which it does not document.

/** Source for a function that turns an enum into the type of its members, as `tsc` does, and leaves a class as it is. */
const TYPE_OF =
  "(type) => { if (typeof type !== 'object' || type === null) return type; " +
  "const members = Object.entries(type).filter(([key, name]) => String(type[name]) !== key || isNaN(key)); " +
  "const kinds = new Set(members.map(([, value]) => typeof value)); " +
  "return kinds.size > 1 ? Object : kinds.has('string') ? String : kinds.has('number') ? Number : Object; }";

/**
 * swc reads one file at a time, and takes an imported enum for a class, so `design:type` would be the enum's object. This
 * has the helper correct that as it runs. Every line keeps its number.
 */
export const withEnumMetadata = (code: string): string =>
  code.replace(
    /^function _ts_metadata\(\w+, (\w+)\) \{$/m,
    (head, value) =>
      `${head} const typeOf = ${TYPE_OF}; ${value} = Array.isArray(${value}) ? ${value}.map(typeOf) : typeOf(${value});`,
  );
