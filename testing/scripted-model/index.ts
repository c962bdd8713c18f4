export type {
  RefusedRequest,
  Replies,
  Script,
  ScriptedMessage,
  ScriptedReply,
  ScriptedRequest,
  ScriptedUsage,
} from "./script.js";
export { type ScriptedModel, type ScriptedModelOptions, scriptedModel } from "./scripted-model.js";
