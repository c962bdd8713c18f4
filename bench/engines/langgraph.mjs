import { randomUUID } from "node:crypto";
import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";

/** LangGraph's cost for each `Send` grows with their number, so a large map goes in rounds of this many. */
const ROUND = 1_000;

export default async function start({ postgres }) {
  const checkpointer = PostgresSaver.fromConnString(`${postgres}/postgres`);
  await checkpointer.setup();
  const State = Annotation.Root({ goal: Annotation(), n: Annotation({ reducer: (a, b) => a + b, default: () => 0 }) });
  const graph = () => new StateGraph(State).addNode("increment", () => ({ n: 1 }));
  const round = ({ goal, n }) => Array.from({ length: Math.min(ROUND, goal - n) }, () => new Send("increment", {}));
  const shapes = {
    sequence: graph()
      .addEdge(START, "increment")
      .addConditionalEdges("increment", ({ n, goal }) => (n < goal ? "increment" : END))
      .compile({ checkpointer }),
    fanOut: graph()
      .addNode("join", () => ({}))
      .addConditionalEdges(START, round)
      .addEdge("increment", "join")
      .addConditionalEdges("join", (state) => (state.n < state.goal ? round(state) : END))
      .compile({ checkpointer }),
  };
  const options = () => ({ configurable: { thread_id: randomUUID() }, recursionLimit: 1_000, durability: "sync" });
  return async (shape, goal) => (await shapes[shape].invoke({ goal }, options())).n;
}
