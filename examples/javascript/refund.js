// Runs the support agent's job over NATS. Usage: node refund.js DATA_FOLDER/approver.json
import { readFileSync } from "node:fs";
import { connect } from "@nats-io/transport-node";

const { url, user, password } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const nc = await connect({ servers: url, user, pass: password });

async function ask(name, request) {
  const reply = (await nc.request(`skein.api.${name}`, JSON.stringify(request), { timeout: 600_000 })).json();
  if (reply.error) {
    throw new Error(`${reply.error.code}: ${reply.error.message}`);
  }
  return reply;
}

try {
  // With an id, asking again after a lost reply starts nothing twice.
  let thread = await ask("run", { id: "order-17-js", goal: "Refund order 17", agent: "support", labels: { customer: "c42" } });
  while (thread.status === "waiting" && thread.approvals) {
    const [approval] = thread.approvals;
    console.error(`approving ${approval.action} ${JSON.stringify(approval.arguments)}`);
    await ask("approval", { id: approval.id, approve: true, by: "refund.js", reason: "within the policy" });
    thread = await ask("wait", { id: thread.id });
  }
  if (thread.status !== "completed") {
    throw new Error(`the thread is ${thread.status}: ${thread.detail}`);
  }
  console.log(JSON.stringify(thread.output));
} finally {
  await nc.close();
}
