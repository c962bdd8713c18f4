/** A thread's messages, each as `role: text`, with a call as `name()`. */
export const said = ({ messages }: { messages: any[] }) =>
  messages.map(({ role, content }) => {
    const parts = typeof content === "string" ? [{ text: content }] : content;
    return `${role}: ${parts.map((part: any) => part.text ?? part.output?.value ?? `${part.toolName ?? part.type}()`).join(" ")}`;
  });

export const call = (name: string, order = "7") => ({ toolCalls: [{ name, input: { order } }] });

export const down = { status: 503, text: "down" };

export const echo = ({ messages }: { messages: { text: string }[] }) => `Re ${messages.at(-1)?.text}`;
