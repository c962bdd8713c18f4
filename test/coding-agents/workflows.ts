import { defineWorkflow } from "perdure";
import { z } from "zod";

/** An agent step that takes its adapter, folder and prompt from the run's input. */
export const work = (fields: object = {}): any => ({
  kind: "agent",
  id: "work",
  adapter: (b: any) => b.input.adapter ?? "scripted",
  cwd: (b: any) => b.input.cwd,
  prompt: (b: any) => b.input.prompt,
  ...fields,
});

export const single = defineWorkflow({ id: "single", steps: [work()] });

export const allowing = defineWorkflow({ id: "allowing", steps: [work({ policy: { awaiting: "auto-allow" } })] });

export const failing = defineWorkflow({ id: "failing", steps: [work({ policy: { awaiting: "fail" } })] });

export const structured = defineWorkflow({
  id: "structured",
  steps: [work({ system: "Be brief.", outputSchema: z.object({ n: z.number() }) })],
});

export const followed = defineWorkflow({
  id: "followed",
  steps: [work(), { kind: "agent", id: "more", sessionRef: "work", prompt: "Go on." }],
  output: (b) => b.steps,
});

const followUp = (id: string): any => ({ kind: "agent", id, sessionRef: "work", prompt: id });

export const eachFollowed = defineWorkflow({
  id: "each-followed",
  steps: [
    {
      kind: "map",
      id: "each",
      over: () => ["a", "b"],
      parallelism: 0,
      body: (item) => ({
        kind: "group",
        id: "talk",
        steps: [work({ prompt: item }), followUp("second"), followUp("third")],
      }),
    },
  ],
});

export const paused = defineWorkflow({
  id: "paused",
  steps: [work(), { kind: "approval", id: "pause", prompt: "Go on?" }, followUp("more")],
});
