import { clip } from "../../contracts/text.js";

/** Letters, digits, and the marks that mean nothing to Mermaid, Markdown or HTML where they stand. */
const harmless = /[\p{L}\p{N}\p{M} ,…]|(?<=\p{L})[._/-](?=[\p{L}\p{N}])/uy;

/** Mermaid looks for formulas, icons, `\\n` and its own markers after it decodes entities. A word joiner hides them. */
const decodedSyntax = /\$(?=\$)|:(?=fa-)|\\(?=n)|[ﬂ¶]/g;

/** A user's text as it may stand in a quoted label. All else becomes an entity, such as `#34;`. */
export function mermaidText(text: string): string {
  const shown = clip(text.replace(/[\s\p{Cc}]+/gu, " "), 160).replace(decodedSyntax, "$&\u2060");
  return shown.replace(/./gu, (character, at: number) => {
    harmless.lastIndex = at;
    return harmless.test(shown) ? character : `#${character.codePointAt(0)};`;
  });
}
