// Who may decide an approval. The interpreter, the checker and the clients all ask, so the rules are here.
import type { Decision, PendingGate } from "./gates.js";
import { clip, listChoices } from "./text.js";

/** Who may decide an approval, and how many of them must. */
export interface Deciders {
  approvers?: readonly string[];
  exclude?: readonly string[];
  quorum?: number;
}

/** An entry of `approvers` that begins with this is known to be a role. Any other may be a role or a person. */
const ROLE = "role:";

/** Each `who` is listed in the envelope, which must stay small. */
const WHO_LENGTH = 500;

/** Returns the same text for all spellings of a name that differ only in case, spacing, Unicode form or unseen characters. */
export function personKey(name: string): string {
  const seen = name.normalize("NFKC").replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  // Through upper case, so that "ß" meets "ss", and a final sigma the other.
  return seen.toLowerCase().toUpperCase().normalize("NFKC").replace(/\s+/g, " ").trim();
}

export function hasPerson(names: readonly string[] | undefined, name: string): boolean {
  const key = personKey(name);
  return names?.some((other) => personKey(other) === key) ?? false;
}

/** Whether the gate must tell one person from another. */
export const needsWho = ({ quorum, exclude }: Deciders): boolean => quorum !== undefined || exclude !== undefined;

/** A gate that lists no approvers is open to all. Names must match exactly: a doubt never lets anyone in. */
export function isListed({ approvers }: Deciders, { who, role }: Pick<Decision, "who" | "role">): boolean {
  const claims = [who, role, role && ROLE + role];
  return !approvers?.length || approvers.some((name) => claims.includes(name));
}

/** Returns the role in which a person who has these decides: the first that the gate lists, or else their first. */
export const roleAt = (gate: Deciders, roles: readonly string[] = []): string | undefined =>
  roles.find((role) => isListed(gate, { role })) ?? roles[0];

/** Whether the gate still waits for a decision that this person, or someone in this role, may give. */
export const awaits = (gate: PendingGate, name: string): boolean =>
  isListed(gate, { who: name, role: name }) && !hasPerson(gate.exclude, name) && !hasPerson(gate.approved_by, name);

/** Says why the sender of a decision may not decide at this gate. Returns `undefined` if they may. */
export function senderProblem(gate: Deciders, decision: Decision): string | undefined {
  const { who, role } = decision;
  if (needsWho(gate)) {
    if (who === undefined || personKey(who) === "") {
      const why = gate.quorum === undefined ? "excludes some people" : "counts different people";
      return `the decision has no "who", which this gate needs, since it ${why}`;
    }
    if (who.length > WHO_LENGTH) return `"who" is longer than ${WHO_LENGTH} characters`;
    if (hasPerson(gate.exclude, who)) return `${JSON.stringify(who)} is excluded from deciding at this gate`;
  }
  if (isListed(gate, decision)) return undefined;
  const sender = who ?? role;
  const fault = sender === undefined ? 'the decision has no "who"' : `${JSON.stringify(sender)} is not an approver`;
  return `${fault}. Approvers: ${listChoices(gate.approvers ?? [])}`;
}

export const marksRole = (approvers: readonly string[]): boolean => approvers.some((name) => name.startsWith(ROLE));

/** Whether `approvers` is a list of people. A single entry may well be a role, which any number of people can have. */
const listsPeople = (approvers: readonly string[]): boolean => approvers.length > 1 && !marksRole(approvers);

/** The approvers who are not excluded, each once. */
function eligible({ approvers = [], exclude = [] }: Deciders): string[] {
  const people = new Map(approvers.map((name) => [personKey(name), name]));
  for (const name of exclude) people.delete(personKey(name));
  return [...people.values()];
}

/** Says why too few people can ever approve, where that can be known. */
export function shortfall(deciders: Deciders): string | undefined {
  const { approvers = [], quorum = 1 } = deciders;
  if (approvers.length === 0 || !needsWho(deciders)) return undefined;
  const people = eligible(deciders);
  if (people.length === 0) return `nobody may approve, since "exclude" has every approver: ${listChoices(approvers)}`;
  if (people.length >= quorum || !listsPeople(approvers)) return undefined;
  return (
    `"quorum" is ${quorum}, but only ${people.length} may approve: ${listChoices(people)}. ` +
    `If one of those is a role, write it as ${JSON.stringify(ROLE + clip(people[0] as string, 100))}`
  );
}

/**
 * Returns the `who` and the `role` of a decision that the gate would take, for an example that people copy. Where
 * people must be told apart, it never passes off what may be a role as a person: `anyone` stands for the name.
 */
export function exampleSender(gate: PendingGate, anyone: string): Pick<Decision, "who" | "role"> {
  const { approvers = [] } = gate;
  const marked = approvers.find((name) => name.startsWith(ROLE))?.slice(ROLE.length);
  if (marked !== undefined) return { who: anyone, role: marked };
  if (!needsWho(gate)) return { who: approvers[0] };
  if (!listsPeople(approvers)) return { who: anyone, role: approvers[0] };
  return { who: eligible(gate).find((name) => !hasPerson(gate.approved_by, name)) ?? anyone };
}

/** As `exampleSender`, for the person or the role with this name, whom the gate awaits. */
export function exampleSenderNamed(gate: PendingGate, name: string, anyone: string): Pick<Decision, "who" | "role"> {
  const { approvers = [] } = gate;
  const entry = approvers.find((listed) => isListed({ approvers: [listed] }, { who: name, role: name }));
  const mayBeRole = entry !== undefined && (approvers.length === 1 || marksRole([entry]));
  return mayBeRole ? exampleSender({ ...gate, approvers: [entry] }, anyone) : { who: name };
}
