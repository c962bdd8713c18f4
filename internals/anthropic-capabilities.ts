// Says how many tokens a Claude model can write, and whether the AI SDK would send a given schema to it natively. For
// any other schema the SDK forces a tool of its own on the model, which hides the reply's stop reason.
//
// This relies on the entry point `@ai-sdk/anthropic/internal`, which the SDK keeps for its own packages. The public
// one offers neither fact, and a copy of the SDK's table of models would go stale with each new model.
export { getModelCapabilities, supportsNativeStructuredOutputSchema } from "@ai-sdk/anthropic/internal";
