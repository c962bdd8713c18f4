import { statSync } from "node:fs";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { clip, sliceText } from "../../contracts/text.js";
import { FaultError, toFault } from "../handler.js";
import { locateProgram } from "../programs/locate-program.js";
import { Redactor } from "../redactor.js";
import type { Setting } from "./describe-driver.js";

const EXCERPT_BYTES = 1_500;

/** The worker's variables that every program inherits. */
const inherited =
  /^(PATH|PATHEXT|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|TE?MP|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA)$/i;

/** Reads a driver's settings for one call, and keeps the secrets among them out of all that the call gives back. */
export class DriverSettings {
  /** Knows only the driver's own secrets. The other side is given no others, so the rest of its output is data. */
  readonly redactor = new Redactor({}, {});

  constructor(private readonly driver: string) {}

  /** Reads a setting that is not secret, such as a URL, which replies may well repeat. */
  plain(field: string, setting: Setting): string {
    if (typeof setting === "string") return setting;
    if (!isRecord(setting) || typeof setting.env !== "string") {
      throw this.wrong(field, 'must be a string, or { env: "NAME" }');
    }
    const value = process.env[setting.env]?.trim();
    if (!value) throw this.wrong(field, `needs the variable ${setting.env}, which is not set on this worker`);
    return `${setting.prefix ?? ""}${value}`;
  }

  /** Reads a table of settings, and treats each value that comes from the environment as a secret. */
  secret(field: string, settings: Readonly<Record<string, Setting>> = {}): Record<string, string> {
    const entries = Object.entries(settings).map(([key, setting]) => {
      const text = this.plain(`${field}.${key}`, setting);
      if (typeof setting !== "string") this.redactor.add(text.slice(setting.prefix?.length));
      return [key, text];
    });
    return Object.fromEntries(entries);
  }

  url(field: string, setting: Setting): URL {
    const text = this.plain(field, setting);
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url === undefined || !/^https?:$/.test(url.protocol)) throw this.wrong(field, "must be an http or https URL");
    if (url.username || url.password) throw this.wrong(field, "must hold no credentials: give them in a header");
    return url;
  }

  /** Returns a program's whole environment: the inherited variables, and the driver's own. */
  environment(field: string, own?: Readonly<Record<string, Setting>>): Record<string, string> {
    const given = Object.entries(process.env).filter(([name]) => inherited.test(name));
    return { ...(Object.fromEntries(given) as Record<string, string>), ...this.secret(field, own) };
  }

  /** Returns the path of the program that a setting names, which is looked for on the `PATH` of its environment. */
  program(field: string, setting: Setting, { PATH }: Record<string, string>): string {
    const command = this.plain(field, setting);
    const needs = `the driver "${this.driver}" needs the program ${JSON.stringify(command)}`;
    const hint = command.includes(" ") ? ' No shell reads "command": give its arguments in "args".' : "";
    return locateProgram(command, PATH, (notWhat) => `${needs}, which is not ${notWhat}.${hint}`);
  }

  checkFolder(cwd: string | undefined): void {
    if (cwd === undefined || statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return;
    const problem = `the cwd of the driver "${this.driver}", ${JSON.stringify(cwd)}, is not a folder`;
    throw new RunError("input_invalid", problem);
  }

  /**
   * Returns ": " and a part of what a server or a program said, for an error. The text is masked before it is cut,
   * since half a key would not be recognised.
   */
  excerpt(text: string, keep: "start" | "end" = "start"): string {
    const masked = new Redactor().maskError(this.redactor.maskError(text, [])).trim();
    return (
      masked && `: ${clip(keep === "end" ? sliceText(masked, -Math.floor(EXCERPT_BYTES / 3)) : masked, EXCERPT_BYTES)}`
    );
  }

  /** Runs a call, and masks the driver's own secrets in whatever it throws. */
  async guard<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (error) {
      const fault = toFault(error);
      throw new FaultError({ ...fault, message: this.redactor.maskError(fault.message, []) });
    }
  }

  private wrong(field: string, problem: string): RunError {
    return new RunError("no_route", `"${field}" of the driver "${this.driver}" ${problem}`);
  }
}
