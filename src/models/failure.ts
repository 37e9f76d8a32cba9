import { setTimeout as sleep } from "node:timers/promises";
import { providerInputName } from "../config/config.js";
import { ActionError } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { redact } from "../lib/redact.js";
import { ContextOverflow, ModelUnavailable } from "./chat.js";
import type { ModelTarget } from "./target.js";

type FailureKind = keyof ReturnType<typeof explanations>;

/** A failed call, sorted by its real cause. The message is what the provider said. */
export class Failure extends Error {
  constructor(
    readonly kind: FailureKind,
    said: string,
    readonly status?: number,
    readonly retryAfterMs?: number,
    /** The provider says that a retry is of no use. */
    readonly isFinal = false,
  ) {
    super(said);
  }
}

/** The fields of the packages' errors, and of the error events that providers put in a stream. */
interface Thrown {
  message?: string;
  statusCode?: number;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
  code?: string | number;
  cause?: Thrown;
  error?: Thrown;
}

// Not the words "quota" or "billing" alone: Google and Groq use both for ordinary rate limits.
const EMPTY_ACCOUNT =
  /insufficient[_ ](quota|balance|credits|funds)|exceeded_current_quota|credit balance|billing_(hard_limit|not_active|disabled)|"code": ?"?1113\b|available credits|specified .*usage limits/i;
const SPENT_QUOTA = /spend_limit_(reached|exceeded)|"quotaId": ?"\w*PerDay/;
const BAD_KEY =
  /API_KEY_INVALID|(invalid|incorrect)[_ ](x-)?api[_ -]key|api key (not valid|expired)|authentication_error|invalid_grant/i;
const TOO_LONG =
  /context[_ ](length|window|size|limit)|(prompt|input) is too long|exceeds the maximum number of tokens|maximum prompt length|token limit|too many tokens|too large for model/i;
const NO_MODEL = /model_not_found|(invalid|unknown|not a valid) model|model.{0,80}(not found|not exist|is invalid)/i;
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|UND_ERR_CONNECT)|CERT|TLS|SSL/;

function kindOf(status: number | undefined, text: string, root: Thrown): FailureKind {
  if (status === 402 || EMPTY_ACCOUNT.test(text)) return "account";
  if (SPENT_QUOTA.test(text)) return "quota";
  if (status === 401 || BAD_KEY.test(text)) return "key";
  // OpenAI sends a request that no wait would let through as a 429.
  if (status === 413 || /request too large/i.test(text)) return "context";
  if (status === 429 || /rate_limit|throttlingException/i.test(text)) return "rate";
  if (TOO_LONG.test(text)) return "context";
  if (/content[_ ](filter|policy|management policy)/i.test(text)) return "refusal";
  if (status === 403) return "denied";
  if (status === 404 || NO_MODEL.test(text)) return "model";
  if (status === 500) return "fault";
  if (status === 408 || (status ?? 0) > 501 || /overloaded|serviceUnavailable/i.test(text)) return "overload";
  if (status) return status < 400 ? "unreachable" : "rejected";
  return NO_CONNECTION.test(String(root.code)) || /^Proxy response/.test(root.message ?? "") ? "unreachable" : "cut";
}

function retryAfterMs(headers: Record<string, string>, text: string): number | undefined {
  // Google gives the delay in the body.
  const after = headers["retry-after"] ?? /"retryDelay": ?"([\d.]+)s"/.exec(text)?.[1];
  const waits = [Number(headers["retry-after-ms"]), Number(after) * 1000, Date.parse(after ?? "") - Date.now()];
  // With a wait of zero, every retry would be spent at once.
  return waits.find((wait) => wait > 0);
}

const rootOf = (error: Thrown): Thrown => (error.cause?.message || error.cause?.code ? rootOf(error.cause) : error);

export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const outer = (typeof error === "string" ? { message: error } : error) as Thrown;
  const { message, statusCode, code, responseBody, responseHeaders = {} } = outer.error ?? outer;
  const status = [statusCode, Number(code)].find((number = 0) => number >= 300 && number < 600);
  const body = responseBody ?? (error instanceof Error ? "" : JSON.stringify(error));
  const text = `${message} ${body}`;
  const root = rootOf(outer.error ?? outer);
  // A package that cannot parse an error's body reports only the status text, such as "Bad Request".
  const vague = body && (!message || /^([A-Z][a-z]+ ?){1,4}$/.test(message)) && !body.includes(message || "\0");
  const said = vague ? body : status ? message : root.message || root.code;
  const isFinal = responseHeaders["x-should-retry"] === "false";
  return new Failure(
    kindOf(status, text, root),
    String(said ?? ""),
    status,
    retryAfterMs(responseHeaders, text),
    isFinal,
  );
}

function explanations({ id, model, provider, connection, federation }: ModelTarget) {
  const url = `\`${providerInputName(id, "url")}\``;
  const keyInput = `\`${federation?.input ?? providerInputName(id, "key")}\``;
  const key =
    provider.login && !connection.apiKey ? `the \`${provider.login.action}\` step, or set ${keyInput}` : keyInput;
  const later = "Try again later, choose another `model`, or set `fallback-model`.";
  return {
    key: ["did not accept the key", `Check ${key}.`],
    denied: [`denied access to \`${model}\``, `Check ${key}, and that the account may use this \`model\`.`],
    account: [
      "says that the account is out of credit",
      `Add credit or raise the account's limit, or change ${keyInput}.`,
    ],
    quota: [
      "says that the spend limit or the day's quota is used up",
      "Raise the account's limit, or set `fallback-model`.",
    ],
    rate: [
      "kept the run over its rate limit",
      "Try again later, raise the account's limit, or choose another `model`.",
    ],
    overload: ["is overloaded or down", later],
    fault: ["had an internal error", later],
    model: [
      `does not know the model \`${model}\``,
      `Check the name in \`model\` or \`/model\`, and ${url} if it is set.`,
    ],
    context: [
      `found the conversation too long for \`${model}\``,
      "Set `context-window` to the model's real limit, lower `compact-auto-at`, or choose a larger `model`.",
    ],
    cut: ["cut its reply short", `Try again. If it keeps happening, check ${url} and any proxy on the way.`],
    silent: ["went silent", "Try again, lower `reasoning-effort`, or choose a faster `model`."],
    unreachable: ["could not be reached", `Check ${url}, and the runner's network and proxy.`],
    refusal: [
      "refused to answer, or its content filter stopped the reply",
      "Reword the request, or choose another `model`.",
    ],
    rejected: [
      "rejected the request",
      "Check that `model` can call tools, and supports `reasoning-effort` if that is set.",
    ],
  } as const;
}

function explainFailure(failure: Failure, target: ModelTarget, attempts: number): ActionError {
  const [what, remedy] = explanations(target)[failure.kind];
  const notes = [
    failure.status && `HTTP ${failure.status}`,
    attempts > 1 && `${attempts} attempts`,
    failure.retryAfterMs && `asked to wait ${Math.ceil(failure.retryAfterMs / 1000)} s`,
  ].filter(Boolean);
  // Redacted first, since half a secret would no longer be recognised.
  const said = redact(failure.message).replace(/\s+/g, " ").trim().slice(0, 400);
  const cause = `${target.provider.name} ${what}${notes.length > 0 ? ` (${notes.join(", ")})` : ""}`;
  // A fallback would hide a mistake in the workflow.
  const isMistake = ["key", "denied", "rejected"].includes(failure.kind);
  const Explained = failure.kind === "context" ? ContextOverflow : isMistake ? ActionError : ModelUnavailable;
  return new Explained(said ? `${cause}: ${said}` : `${cause}.`, remedy);
}

export const PATIENCE = {
  /** Each wait is twice the one before. */
  firstWaitMs: 400,
  longestWaitMs: 30_000,
  totalWaitMs: 300_000,
  /** In place of `totalWaitMs`, when another model can take over. */
  beforeFallbackMs: 30_000,
  silenceMs: 300_000,
  /** How long Claude's cache may lie unused. */
  pingMs: 270_000,
};

export type Patience = typeof PATIENCE;

const RETRIES: Partial<Record<FailureKind, number>> = {
  cut: 3,
  unreachable: 3,
  silent: 1,
  // Local servers answer 500 to requests that will never work.
  fault: 6,
  rate: 20,
  overload: 20,
};

/** Once a provider has answered, its URL is right and a lost connection is an outage that may pass. */
const LATER_RETRIES = { ...RETRIES, cut: 7, unreachable: 20 };

interface Call<T> {
  hasAnswered?: boolean;
  target: ModelTarget;
  signal: AbortSignal;
  patience: Patience;
  attempt(): Promise<T>;
  /** Changes the request so that it may pass, and says whether it could. */
  mend?(failure: Failure): Promise<boolean>;
}

export async function withRetries<T>({ target, signal, patience, hasAnswered, attempt, mend }: Call<T>): Promise<T> {
  const retries = hasAnswered ? LATER_RETRIES : RETRIES;
  const failed: FailureKind[] = [];
  let waited = 0;
  for (;;) {
    signal.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ActionError) throw error;
      const failure = failureOf(error);
      if (await mend?.(failure)) continue;
      const before = failed.filter((kind) => kind === failure.kind).length;
      const problem = explainFailure(failure, target, failed.push(failure.kind));
      // Jobs that failed together should not all come back together.
      const jitter = 1 - Math.random() / 4;
      const wait =
        failure.retryAfterMs ?? Math.min(patience.firstWaitMs * 2 ** before, patience.longestWaitMs) * jitter;
      waited += wait;
      if (failure.isFinal || before >= (retries[failure.kind] ?? 0) || waited > patience.totalWaitMs) throw problem;
      log.info(`Retrying in ${(wait / 1000).toFixed(1)} s. ${problem.message}`);
      await sleep(wait, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
}
