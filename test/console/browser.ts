import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import type { Handler } from "perdure/http";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { signedIn } from "../http/harness.js";
import { programPath } from "../support/programs.js";

export const PHONE = { width: 375, height: 720 };

/** Serves a handler on the loopback address, and opens its pages in Chromium. */
export function useBrowser(handler: Handler) {
  let browser: Browser;
  let server: Server;
  beforeAll(async () => {
    server = serve({ fetch: handler, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }) as Server;
    await once(server, "listening");
    browser = await chromium.launch({ executablePath: programPath("chromium"), args: ["--disable-gpu"] });
  });
  afterAll(async () => {
    await browser.close();
    server.close().closeAllConnections();
  });
  const origin = () => `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  /** The test fails if the page's script throws, if its policy blocks anything, or if it asks another origin for anything. */
  async function open(identity: unknown, path: string, options: BrowserContextOptions = {}) {
    const viewport = { width: 1180, height: 640 };
    const context = await browser.newContext({ viewport, extraHTTPHeaders: signedIn(identity), ...options });
    const page = await context.newPage();
    page.setDefaultTimeout(60_000);
    const faults: string[] = [];
    page.on("pageerror", ({ message }) => faults.push(message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("console", (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(origin()) || faults.push(request.url()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(new URL(path, origin()).href);
    return page;
  }
  return { open, origin };
}

export const press = (within: Pick<Page, "getByRole">, name: string) =>
  within.getByRole("button", { name, exact: true }).click();

const overflowOf = (page: Page) => page.evaluate("document.documentElement.scrollWidth - innerWidth");

/** Checks that a page fits a phone. Set CONSOLE_PICTURES to a folder to keep a picture of each, wide and light, and narrow and dark. */
export async function looksRight(page: Page, name: string) {
  const folder = process.env.CONSOLE_PICTURES;
  const size = page.viewportSize()!;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  await page.setViewportSize(PHONE);
  expect(await overflowOf(page)).toBe(0);
  if (folder) {
    await page.emulateMedia({ colorScheme: "dark" });
    await page.screenshot({ path: join(folder, `${name}-phone.png`), fullPage: true });
    await page.emulateMedia({ colorScheme: "light" });
  }
  await page.setViewportSize(size);
}
