// @module-tag slow
import { existsSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { beforeAll, expect, test } from "vitest";
import { detachFromTemporal, findSwcLoader } from "../../dist/internals/temporal-bundler.js";
import { project } from "../worker/projects.js";

const app = project({ "main.cjs": 'module.exports = require("./other.cjs");', "other.cjs": "exports.answer = 42;" });
let defaults: any;
let code: string;

beforeAll(async () => {
  ({ code } = await bundleWorkflowCode({
    workflowsPath: app.path("main.cjs"),
    logger: new DefaultLogger("ERROR"),
    webpackConfigHook(config) {
      defaults = config;
      return { ...config, entry: app.path("main.cjs"), devtool: false, output: { ...config.output, library: "part" } };
    },
  }));
});

test("Temporal's configuration has the path of swc-loader", () => {
  expect(findSwcLoader(defaults)).toContain("swc-loader");
  expect(existsSync(findSwcLoader(defaults))).toBe(true);
});

test("the SDK's version is alone on the first line, and goes without moving any other line", () => {
  expect(code.split("\n")[0]).toMatch(/^\/\*[^*]*sdkVersion[^*]*\*\/$/);
  const detached = detachFromTemporal(code, "{}");
  expect(detached).not.toContain("sdkVersion");
  expect(detached.split("\n")).toHaveLength(code.split("\n").length);
});

test("detached code keeps its modules in the cache that it is given", () => {
  const cache = {};
  expect(runInNewContext(`${detachFromTemporal(code, "cache")}\npart.answer`, { cache })).toBe(42);
  expect(Object.keys(cache)).toContainEqual(expect.stringContaining("other.cjs"));
});
