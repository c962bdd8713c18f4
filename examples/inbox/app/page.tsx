import type { OpenGate } from "perdure/client";
import type { ReactNode } from "react";
import { decide, requestRefund } from "./actions";
import { client } from "./client";
import { currentUser } from "./current-user";

interface Props {
  searchParams: Promise<{ cursor?: string; notice?: string }>;
}

export default async function Inbox({ searchParams }: Props): Promise<ReactNode> {
  const { cursor, notice } = await searchParams;
  const approver = await currentUser();
  const page = await client.pending({ approver, cursor, limit: 20 });

  return (
    <main>
      <h1>Approvals for {approver}</h1>
      {notice && <p role="status">{notice}</p>}
      {page.unread.map(({ run, reason }) => (
        <p key={run.id} role="alert">
          {run.id} may have gates that are not shown ({reason}).
        </p>
      ))}
      {page.gates.map((gate) => (
        <Gate key={`${gate.run.id} ${gate.step}`} gate={gate} />
      ))}
      {page.gates.length + page.unread.length === 0 && !page.cursor && <p>Nothing waits for you.</p>}
      {page.cursor && <a href={`/?cursor=${page.cursor}`}>Older</a>}

      <h2>Request a refund</h2>
      <form action={requestRefund}>
        <input name="order" aria-label="Order" placeholder="Order" maxLength={50} required />
        <input name="dollars" aria-label="Dollars" placeholder="Dollars" type="number" min={1} required />
        <button type="submit">Request</button>
      </form>
    </main>
  );
}

function Gate({ gate }: { gate: OpenGate }): ReactNode {
  const { run, step, prompt, since, artifacts, value } = gate;
  const shown = artifacts ?? value;
  return (
    <article>
      <h2>{prompt ?? step}</h2>
      <p>
        {run.id} · {step} · since {since}
      </p>
      {shown !== undefined && <pre>{JSON.stringify(shown, null, 2)}</pre>}
      <form action={decide.bind(null, run.id, step)}>
        <input name="note" aria-label="Note" placeholder="Note" />
        <button type="submit" name="decision" value="approve">
          Approve
        </button>
        <button type="submit" name="decision" value="reject">
          Reject
        </button>
      </form>
    </article>
  );
}
