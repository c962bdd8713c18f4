import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineDriver, defineTool, implementTool, ToolError } from "perdure";
import { z } from "zod";

const done = () => ({});

// Each route of an example is chosen by the run's input.
const stubs = {
  "pricing-snapshot": ({ productUrl }) => ({ tiers: [productUrl] }),
  "text-summarise": ({ content }) => ({ markdown: `* ${content}` }),
  "append-to-notes": ({ filename, line }) => ({ [line.includes("declared") ? "notePath" : "path"]: filename }),
  "clearbit-enrich": ({ email }) => ({ companySize: email.startsWith("big") ? 500 : 499 }),
  "salesforce-assign-account-exec": ({ email }) => ({ ownerId: `owner of ${email}` }),
  "send-email-brevo": ({ to }) => ({ sentTo: to }),
  "stripe-customer-lookup": () => ({ from: "stripe" }),
  "hubspot-contact-lookup": () => ({ from: "hubspot" }),
  "linear-issues-by-customer": () => ({ from: "linear" }),
  "merge-objects": (summary) => ({ summary }),
  "contract-draft": ({ sku }) => ({ fileId: `draft of ${sku}` }),
  "contract-revise": ({ fileId }) => ({ fileId }),
  "notify-founder": () => ({ notified: true }),
  "send-contract-to-customer": ({ fileId }) => ({ fileId, sentAt: "2030-01-02T03:04:05Z" }),
  "provision-workspace": ({ customerId }) => ({ workspaceId: `for ${customerId}` }),
  "inventory-reserve": ({ orderId }) => ({ reservationId: `held ${orderId}` }),
  "inventory-release": done,
  "stripe-charge": ({ orderId }) => ({ chargeId: `charged ${orderId}` }),
  "stripe-refund": done,
  "ship-package": ({ orderId }) => {
    if (orderId === "lost") throw new ToolError({ code: "no_carrier", message: "nobody goes there" });
    return { trackingId: orderId };
  },
  "copy-generate": ({ brief, previousAttempt }) => ({ copy: `${previousAttempt ?? brief}!` }),
  "brand-score": ({ copy }) => ({ score: copy === "good!!!" ? 0.8 : 0.1, feedback: copy }),
  "write-report": ({ title, _workflowFsRoot: root }) => {
    writeFileSync(join(root, "report"), `# ${title}\n${readFileSync(join(root, "source"), "utf8")}`);
    return { success: true, reportPath: "report" };
  },
  "marketplace-search": () => ({ ads: ["a", "b", "c", "d"] }),
  "listings-shortlist": ({ ads }) => ({ items: ads.slice(1).map((url) => ({ url })), count: 3 }),
  "marketplace-detail": ({ ref }) => ref.toUpperCase(),
  "listings-enrich": ({ details }) => ({ items: details }),
  "report-render": ({ items }) => ({ path: `${items.join("")}.pdf` }),
  "messaging-send": ({ to }) => ({ id: to }),
};

const mutating = ["salesforce-assign-account-exec"];

export const driver = defineDriver({
  id: "stubs",
  name: "Stubs",
  description: "Every tool that the examples name",
  kind: "builtin",
  implements: Object.keys(stubs).map((tool) => ({ tool })),
  implementations: Object.entries(stubs).map(([id, stub]) => {
    const mutates = mutating.includes(id) ? ["crm"] : [];
    const tool = defineTool({ id, description: id, inputSchema: z.any(), outputSchema: z.any(), mutates });
    return implementTool(tool, ({ input }) => {
      globalThis.exampleCalls?.push([id, input]);
      return stub(input);
    });
  }),
});
