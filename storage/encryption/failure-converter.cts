// CommonJS, because Temporal loads a failure converter with `require`. It is also bundled into the sandbox.
import common = require("@temporalio/common");

/** Moves a failure's message and stack trace into a payload, where the codec encrypts them. */
const failureConverter: common.FailureConverter = new common.DefaultFailureConverter({ encodeCommonAttributes: true });

export = { failureConverter };
