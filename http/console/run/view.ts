import { isWithin } from "../../../contracts/paths.js";
import type { Form } from "../form.js";
import type { Query } from "../urls.js";

/** What a person has opened on a run's page. All of it is in the page's address. */
export interface View extends Query {
  /** The path of the step whose details are shown. */
  step?: string;
  /** The path of the step whose items or iterations are listed. */
  list?: string;
  /** The index at which a fan-out's list begins. */
  from?: number;
  only?: "failed";
}

export function readView({ step, list, from, only }: Form): View {
  return {
    step: step || undefined,
    list: list || undefined,
    from: /^\d{1,9}$/.test(from ?? "") ? Number(from) : undefined,
    only: only === "failed" ? only : undefined,
  };
}

/** Whether the view needs what is inside the step at this path. */
export const leadsInto = ({ step, list }: View, path: string): boolean =>
  [step, list].some((opened) => opened !== undefined && isWithin(opened, path));

/** Returns the index of the item of `fanOut` in which `path` lies, if it lies in one. */
export function itemIndex(path: string | undefined, fanOut: string): number | undefined {
  const digits = path?.startsWith(fanOut) ? /^\[(\d+)\]/.exec(path.slice(fanOut.length))?.[1] : undefined;
  return digits === undefined ? undefined : Number(digits);
}
