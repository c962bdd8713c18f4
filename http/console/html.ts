import { html as escaping } from "hono/html";
import type { HtmlEscapedString } from "hono/utils/html";

/** Markup, in which all text has been escaped. */
export type Html = HtmlEscapedString;

export type Content = Html | string | number | false | undefined | readonly Content[];

/** Hono's template, which escapes what is put in it. This type admits no promise, and no object of a user's. */
export const html = escaping as (strings: TemplateStringsArray, ...values: Content[]) => Html;
