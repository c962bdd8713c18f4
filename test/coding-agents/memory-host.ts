import type { AgentSessionHost } from "perdure/agents";

/** A user's own host, with every method of the seam. `reply` is given each prompt and its session's folder. */
export class MemoryHost implements AgentSessionHost {
  sessions = new Map<string, { adapter: string; opts: any; prompts: string[]; policies: unknown[]; last?: string }>();
  labels = new Map<string, string>();
  reply: (prompt: string) => string | Promise<string> = (prompt) => `re: ${prompt}`;
  costPerPrompt = 0.25;

  reset(changes: Partial<MemoryHost> = {}) {
    return Object.assign(this, new MemoryHost(), changes);
  }

  get prompts() {
    return [...this.sessions.values()].map(({ prompts }) => prompts);
  }

  async spawn(adapter: string, opts: { stepId?: string }) {
    const id = `sess_${this.sessions.size}`;
    this.sessions.set(id, { adapter, opts, prompts: [], policies: [] });
    this.labels.set(opts.stepId as string, id);
    return id;
  }

  async sendPromptAndWait(id: string, prompt: string) {
    const session = this.session(id);
    session.prompts.push(prompt);
    session.last = await this.reply(prompt);
  }

  resolveByLabel(stepId: string) {
    return this.labels.get(stepId);
  }

  async onAwaitingInput(id: string, policy: unknown) {
    this.session(id).policies.push(policy);
  }

  async readFinalMessage(id: string) {
    return this.session(id).last as string;
  }

  async readCostUsd(id: string) {
    return this.session(id).prompts.length * this.costPerPrompt;
  }

  private session(id: string) {
    const session = this.sessions.get(id);
    if (session === undefined) throw new Error(`no session ${id}`);
    return session;
  }
}
