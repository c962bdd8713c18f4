import proto from "@temporalio/proto";
import { expect, test } from "vitest";
import { sendWellFormedStrings } from "../../dist/internals/temporal-strings.js";

const { ActivityTaskCompletion } = proto.coresdk;
const strictly = new TextDecoder("utf-8", { fatal: true });
const completion = (message: string) => ActivityTaskCompletion.encode({ result: { failed: { failure: { message } } } });

test("half of an emoji in a short string reaches Temporal as bytes that are not UTF-8, until that is mended", () => {
  expect(() => strictly.decode(completion("cut \ud83c").finish())).toThrow();
  sendWellFormedStrings();
  expect(strictly.decode(completion("cut \ud83c, 🎉").finish())).toContain("cut \ufffd, 🎉");
});
