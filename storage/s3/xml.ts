const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** The inner XML of each `<name>`. S3's replies are flat, with no attributes on the elements that Perdure reads. */
export function elements(xml: string, name: string): string[] {
  return Array.from(xml.matchAll(new RegExp(`<${name}>(.*?)</${name}>`, "gs")), ([, inner = ""]) => inner);
}

/** The text of the first `<name>`. */
export function textOf(xml: string, name: string): string | undefined {
  return elements(xml, name)[0]?.replace(/&(#x?)?(\w+);/g, (entity, radix: string | undefined, body: string) =>
    radix ? String.fromCodePoint(Number.parseInt(body, radix === "#x" ? 16 : 10)) : (ENTITIES[body] ?? entity),
  );
}
