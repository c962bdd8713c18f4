/**
 * Replace this with your app's sign-in. Perdure believes the name that it is given, so the name must come from the
 * server, and never from a form.
 */
export async function currentUser(): Promise<string> {
  return process.env.INBOX_USER ?? "finance";
}
