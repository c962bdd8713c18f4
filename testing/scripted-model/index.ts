export type { Script, ScriptedMessage, ScriptedReply, ScriptedRequest, ScriptedUsage } from "./script.js";
export { type ScriptedModel, scriptedModel } from "./scripted-model.js";
