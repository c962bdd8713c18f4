// `perdure/drivers`. Workflow files call these at their top level, so they also run in the sandbox: each only
// describes a driver, and loads its Node half, which the bundler leaves out, on the first call.
export { type CliDriverOptions, cliDriver } from "./cli/driver.js";
export { type HttpDriverOptions, httpDriver } from "./http/driver.js";
export { type McpDriverOptions, mcpDriver } from "./mcp/driver.js";
export { type TemporalDriverOptions, temporalDriver } from "./temporal-driver.js";
