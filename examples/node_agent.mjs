// An agent for Node 20 or later, with no dependency. It serves `note.save`, which writes a note once for each task.
import { createHash, createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { REACH_URL = "http://127.0.0.1:8080", REACH_API_KEY, PORT = 9000, NOTES = "notes" } = process.env;
const AGENT = "node-notes";
const MAX_DELIVERY_BYTES = 4 * 2 ** 20;
const instance_id = randomUUID();
let secret;

// The note is filed under its task's id, and linking fails if that name exists. So a repeated task, even one that
// arrives at the same moment or after a restart, gets the first note back.
async function saveNote({ task_id, payload }) {
  const file = join(NOTES, `${createHash("sha256").update(task_id).digest("hex")}.json`);
  const note_id = randomUUID();
  const draft = join(NOTES, `.${note_id}`);
  await writeFile(draft, JSON.stringify({ note_id, text: payload.text }), { flush: true });
  try {
    await link(draft, file);
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
  } finally {
    await rm(draft);
  }
  return { note_id: JSON.parse(await readFile(file, "utf8")).note_id };
}

function isSigned(headers, body) {
  const { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatures = "" } = headers;
  const digest = createHmac("sha256", secret).update(`${id}.${timestamp}.`).update(body).digest("base64");
  const expected = Buffer.from(`v1,${digest}`);
  const matches = (given) => given.length === expected.length && timingSafeEqual(given, expected);
  return Math.abs(Date.now() / 1000 - timestamp) <= 300 && signatures.split(" ").some((s) => matches(Buffer.from(s)));
}

async function answer(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request) if ((size += chunk.length) <= MAX_DELIVERY_BYTES) chunks.push(chunk);
  const body = Buffer.concat(chunks);
  if (!secret) return [429, { error: "Not registered yet." }];
  if (!isSigned(request.headers, body)) return [401, { error: "The signature does not match." }];
  const delivery = JSON.parse(body);
  if (Date.now() > Date.parse(delivery.start_before)) return [408, { error: "The delivery is late." }];
  if (typeof delivery.payload.text !== "string") return [422, { error: "text must be a string.", retryable: false }];
  return [200, await saveNote(delivery)];
}

const server = createServer(async (request, response) => {
  // A bare 500 tells the service that the effect may have happened.
  const [status, body] = await answer(request).catch((error) => [500, { error: String(error) }]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});

async function api(method, path, body) {
  const response = await fetch(`${REACH_URL}/api/v1${path}`, {
    method,
    headers: { authorization: `Bearer ${REACH_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(5000),
  });
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return text && JSON.parse(text);
}

async function register() {
  const endpoint = process.env.AGENT_URL ?? `http://127.0.0.1:${server.address().port}/`;
  const input_schema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  const { signing_secret } = await api("POST", "/agents", {
    agent_id: AGENT,
    instance_id,
    endpoint,
    idempotent: true,
    skills: ["note.save"],
    capabilities: [{ name: "note.save", description: "Save a note.", side_effect: true, input_schema }],
  });
  secret = Buffer.from(signing_secret.replace(/^whsec_/, ""), "base64");
  console.log(`Registered ${AGENT} at ${endpoint}`);
}

async function beat() {
  if (!secret) return register();
  await api("POST", `/agents/${AGENT}/heartbeat`, { instance_id }).catch((error) => {
    if (error.status !== 404) throw error;
    return register();
  });
}

const stopping = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());
await mkdir(NOTES, { recursive: true });
await once(server.listen(PORT, process.env.AGENT_HOST ?? "127.0.0.1"), "listening");
while (!stopping.signal.aborted) {
  await beat().catch((error) => console.error(`No heartbeat: ${error.cause ?? error.message}`));
  await sleep(10_000, null, { signal: stopping.signal }).catch(() => {});
}
await api("DELETE", `/agents/${AGENT}?instance_id=${instance_id}`).catch((error) => console.error(error.message));
server.close();
