// Answers the questions of --ask through an official client: node ask.js legacy|stateless SBXRUN...
import assert from "node:assert/strict";

const [era, command, ...args] = process.argv.slice(2);
const server = { command, args, env: process.env };
const identity = { name: "sbxrun-tests", version: "1" };
const capabilities = { elicitation: { form: {} } };

const asked = [];
let answers = [];
async function answer({ params }) {
  asked.push(params.message.match(/connect to (\S+)\.$/)[1]);
  const next = answers.shift();
  return typeof next === "function" ? next() : next;
}

async function connect() {
  if (era === "legacy") {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
    const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
    const client = new Client(identity, { capabilities });
    client.setRequestHandler(ElicitRequestSchema, answer);
    await client.connect(new StdioClientTransport(server));
    return client;
  }
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const client = new Client(identity, { capabilities, versionNegotiation });
  client.setRequestHandler("elicitation/create", answer);
  await client.connect(new StdioClientTransport(server));
  return client;
}

const client = await connect();
const accept = (allow) => ({ action: "accept", content: { allow } });

// Returns the status of each request, from one call that runs only once.
async function statuses(hosts, ...given) {
  answers = given;
  const fetches = hosts.map((host) => `curl -s -o /dev/null -w '%{http_code} ' ${host}`);
  const command = `mkdir running || exit; ${fetches.join("; ")}; rmdir running`;
  const result = await client.callTool({ name: "run_command", arguments: { command } });
  assert.equal(answers.length, 0);
  return result.structuredContent.stdout.trim();
}

try {
  assert.equal(await statuses(["dns.test", "dns.test"], accept("once"), { action: "cancel" }), "200 403");
  assert.equal(await statuses(["other.test", "other.test"], { action: "decline" }), "403 403");
  assert.equal(await statuses(["dns.test", "-k https://dns.test"], accept("always")), "200 200");
  // The command gives up, and the answer that comes too late allows nothing.
  const late = () => new Promise((resolve) => setTimeout(resolve, 2000, accept("always")));
  assert.equal(await statuses(["-m 1 wild.test"], late), "000");
  assert.equal(await statuses(["wild.test"], accept("no")), "403");
  assert.deepEqual(asked, ["dns", "dns", "other", "dns", "wild", "wild"].map((name) => `${name}.test:80`));
} finally {
  await client.close();
}
