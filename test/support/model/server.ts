import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setImmediate, setTimeout } from "node:timers/promises";
import { SUMMARY_REQUEST } from "../../../src/agent/prompts.js";
import { type Answer, event, type ModelRequest, type Reply, type Step, type Tokens, type Wire } from "./script.js";
import { anthropic } from "./wires/anthropic.js";
import { bedrock } from "./wires/bedrock.js";
import { chat } from "./wires/chat.js";
import { cohere } from "./wires/cohere.js";
import { google } from "./wires/google.js";
import { responses } from "./wires/responses.js";

export type { Answer, ModelRequest, Step } from "./script.js";
export type ModelServer = Awaited<ReturnType<typeof startModelServer>>;

const WIRES = [chat, anthropic, responses, google, cohere, bedrock];
const IMAGE_PATH = /\/images\/(generations|edits)$/;

/** The one-pixel image that the image endpoints return. */
export const PNG_BASE64 =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** A summary or an image's description, and not a turn. */
export const isSideCall = ({ tools, messages }: ModelRequest) =>
  tools.length === 0 || Boolean(messages.at(-1)?.text.endsWith(SUMMARY_REQUEST));

async function record(incoming: IncomingMessage, wire?: Wire): Promise<ModelRequest> {
  const receivedAt = performance.now();
  const body = await readText(incoming);
  const json = incoming.headers["content-type"]?.includes("json") ? JSON.parse(body) : undefined;
  const view = wire?.view(json) ?? { system: "", messages: [], tools: [], images: 0 };
  return {
    ...view,
    path: incoming.url ?? "",
    headers: incoming.headers,
    body,
    json,
    receivedAt,
    toolResults: view.messages.filter(({ role }) => role === "tool").map(({ text }) => text),
    all: [view.system, ...view.messages.map(({ text }) => text)].join("\n"),
  };
}

function replyTo(request: ModelRequest, answer: Answer, turn: number): Reply {
  const calls = (answer.calls ?? []).map(({ name, args, id }, index) => ({
    id: id ?? `call${String(turn * 100 + index).padStart(5, "0")}`,
    name,
    args: typeof args === "string" ? args : JSON.stringify(args),
  }));
  const { text = "", thinking } = answer;
  const usage = answer.usage ?? {
    input: Math.ceil(request.body.length / 4),
    output: Math.ceil(JSON.stringify([text, thinking, calls]).length / 4),
  };
  return {
    provider: request.path.split("/")[1] ?? "",
    text,
    thinking,
    signature: `signature-${turn}`,
    calls,
    finish: answer.finish ?? (calls.length ? "calls" : "stop"),
    usage: answer.noUsage ? undefined : { cached: 0, ...usage },
  };
}

function sendJson(response: ServerResponse, status: number, body: object, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

async function sendStream(response: ServerResponse, wire: Wire, reply: Reply, answer: Answer) {
  const { content, ending } = wire.stream(reply);
  const last = answer.streamError ? [event(answer.streamError)] : answer.cut ? [] : ending;
  const frames = [...content, ...last].map((frame) => (answer.rewrite ? `${frame}`.replace(...answer.rewrite) : frame));
  const bytes = Buffer.concat(frames.map((frame) => Buffer.from(frame)));
  const size = answer.chunkBytes ?? bytes.length;
  response.writeHead(200, { "content-type": wire.contentType ?? "text/event-stream" });
  for (let at = 0; at < bytes.length; at += size) {
    await new Promise((sent) => response.write(bytes.subarray(at, at + size), sent));
    await setImmediate();
  }
  if (answer.cut === "reset") response.destroy();
  else response.end();
}

/**
 * A loopback server that plays a script in each provider's wire format. Side calls, and image
 * requests, are answered by `side` and leave the script alone.
 */
export async function startModelServer(script: Step[] | Step = [], { side }: { side?: Step } = {}) {
  const steps = Array.isArray(script) ? [...script] : undefined;
  const requests: ModelRequest[] = [];
  /** What the server reported as used, which is what a provider would bill. */
  const totals = { requests: 0, input: 0, output: 0, cached: 0 };
  const arrivals = new EventEmitter().setMaxListeners(0);
  const closing = new AbortController();

  function bill({ input, output, cached = 0 }: Tokens) {
    totals.requests += 1;
    totals.input += input;
    totals.output += output;
    totals.cached += cached;
  }

  function nextStep(request: ModelRequest): Step {
    if (isSideCall(request)) return side ?? { text: "A short summary." };
    return steps ? (steps.shift() ?? { text: "Done." }) : (script as Step);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const { pathname } = new URL(incoming.url ?? "", "http://127.0.0.1");
    const wire = WIRES.find(({ path }) => path.test(pathname));
    if (!wire && !IMAGE_PATH.test(pathname)) return sendJson(response, 404, { error: { message: "No such route" } });
    const request = await record(incoming, wire);
    const turn = requests.push(request);
    arrivals.emit("request");
    const step = nextStep(request);
    const answer = typeof step === "function" ? await step(request) : step;
    if (answer.hang) return;
    if (answer.delayMs) await setTimeout(answer.delayMs, undefined, { signal: closing.signal });
    request.answeredAt = performance.now();
    if (answer.status) {
      const { body = `Scripted ${answer.status}` } = answer;
      const error = typeof body === "string" ? { type: "error", error: { type: "error", message: body } } : body;
      return sendJson(response, answer.status, error, answer.headers);
    }
    const reply = replyTo(request, answer, turn);
    const { usage } = reply;
    const whole = !answer.cut && !answer.streamError;
    if (usage && (whole || wire?.billsEarly)) bill(whole ? usage : { ...usage, output: 0 });
    if (wire) return sendStream(response, wire, reply, answer);
    sendJson(response, 200, {
      created: 1,
      data: [{ b64_json: PNG_BASE64 }],
      usage: usage && { input_tokens: usage.input, output_tokens: usage.output },
    });
  }

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error) => {
      // A 400 is not retried, so a mistake in a script shows at once.
      if (!response.headersSent) sendJson(response, 400, { error: { message: `The script failed: ${error.stack}` } });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;

  return {
    urlFor: (provider: string) => `http://127.0.0.1:${port}/${provider}/v1`,
    requests,
    totals,
    /** Resolves with the nth request, counted from 1, as soon as it has arrived. */
    async waitForRequest(n = 1): Promise<ModelRequest> {
      while (requests.length < n) await once(arrivals, "request");
      return requests[n - 1] as ModelRequest;
    },
    async close() {
      closing.abort();
      server.closeAllConnections();
      await new Promise((closed) => server.close(closed));
    },
  };
}
