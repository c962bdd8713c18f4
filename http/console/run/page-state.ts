import { type Content, type Html, html } from "../html.js";
import type { Urls } from "../urls.js";
import type { RunReading } from "./read-run.js";
import type { View } from "./view.js";

/** All that a run's page depends on. It has nothing of a person but `mayOperate`, so that many can share one page. */
export interface RunPageState {
  urls: Urls;
  reading: RunReading;
  view: View;
  mayOperate: boolean;
  /** What the open agent step has said so far in the reply that is under way. */
  draft?: string;
}

/** Returns a link to another view of the same run, which the page's script follows without loading the page again. */
export const viewLink = ({ urls, reading }: RunPageState, view: View, content: Content, attributes?: Html): Html =>
  html`<a data-view href="${urls.run(reading.run.workflowId, view)}" ${attributes}>${content}</a>`;
