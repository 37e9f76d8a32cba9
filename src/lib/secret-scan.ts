// Finding secrets in a file's content: those that the run knows, and tokens and private keys by their form.
import type { SecretLintRuleContext, SecretLintSourceCode } from "@secretlint/types";
import { knownSecretsIn, tokenShapesIn } from "./redact.js";
import { isStockWord } from "./secret-shapes.js";

export interface FoundSecret {
  /** For people, as in "a private key". It never holds the secret. */
  kind: string;
  /** It is one of the run's own, so nothing excuses it. */
  known: boolean;
  /** The parts that tell it from any other, however it is wrapped or indented. */
  pieces: string[];
}

/** One would let a comment in the file turn the scan off. The other reads the file from disk. */
const UNUSED_RULES = /-(?:filter-comments|gcp)$/;

/** Wider than secretlint's rule, which misses elliptic-curve keys and keys in quoted lines. */
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?=[\s\S]{0,120}?[A-Za-z\d+/]{40})(?:(?!-----)[\s\S]){0,20000}/g;
const KEY_LINE = /(?<!\\)[A-Za-z\d+/]{40,}/g;

const PLACEHOLDER =
  /x{8}|X{8}|EXAMPLE|^["']?[$<{%]|^["']?(?:(?:[a-z]{1,12}\d{0,3}(?:[_-]|["']?$))+|(?:[A-Z]{1,12}(?:_|["']?$))+)$/;
const PASSWORD_AND_HOST = /:\/\/[^:/]*:([^@]*)@([^/:?]*)/;

/** A login to a service on the same machine or in the same Compose file opens nothing elsewhere. */
function isHarmless(found: string): boolean {
  const [, password, host = ""] = PASSWORD_AND_HOST.exec(found) ?? [];
  if (password === undefined) return PLACEHOLDER.test(found);
  return PLACEHOLDER.test(password) || !host.includes(".") || host.startsWith("127.");
}

/**
 * secretlint's rules, called as its engine would. The engine compares each finding with every other, and keeps
 * profiling marks for each file, so its time is not linear.
 */
async function ruleMatches(content: string, filePath: string): Promise<[rule: string, found: string][]> {
  const { rules } = await import("@secretlint/secretlint-rule-preset-recommend");
  const matches: [string, string][] = [];
  for (const rule of rules.filter(({ meta }) => !UNUSED_RULES.test(meta.id))) {
    const context: SecretLintRuleContext = {
      sharedOptions: {},
      // A rule names what it found as the first value for its message. Its ranges are not always exact.
      createTranslator: () => (messageId, data) => ({
        messageId: String(messageId),
        message: String(Object.values(data ?? {})[0]),
        data,
      }),
      report: ({ message }) => void matches.push([rule.meta.id.replace(/^.*-rule-/, ""), message.message.trim()]),
      ignore() {},
    };
    await rule.create(context, {}).file?.({ content, filePath } as SecretLintSourceCode);
  }
  return matches;
}

export async function secretsInText(text: string, path: string): Promise<FoundSecret[]> {
  const known = knownSecretsIn(text).filter((secret) => !isStockWord(secret));
  const keys = (text.match(PRIVATE_KEY) ?? []).map(
    (key) => key.match(KEY_LINE)?.filter((line) => /\d/.test(line)) ?? [],
  );
  const tokens = [
    ...(await ruleMatches(text, path)).map(([rule, found]) => [`a credential (${rule})`, found] as const),
    ...tokenShapesIn(text).map((found) => ["a token", found] as const),
  ].filter(([, found]) => !found.startsWith("-----") && !isHarmless(found));
  return [
    ...known.map((secret) => ({ kind: "one of the job's secrets", known: true, pieces: [secret] })),
    ...keys.filter((pieces) => pieces.length > 0).map((pieces) => ({ kind: "a private key", known: false, pieces })),
    ...tokens.map(([kind, found]) => ({ kind, known: false, pieces: [found] })),
  ];
}

export const WINDOW_BYTES = 4 * 2 ** 20;
/** More than the longest key takes, even in UTF-16. */
const OVERLAP_BYTES = 2 ** 16;

/** Of a binary file, only the runs of text count. Without its zeros, UTF-16 is such text too. */
function textOf(bytes: Buffer): string {
  if (!bytes.includes(0)) return bytes.toString();
  const raw = bytes.toString("latin1");
  const runs = (text: string) => text.match(/[\t\n\r -~]{6,}/g) ?? [];
  return [...runs(raw), ...runs(raw.replaceAll("\0", ""))].join("\n");
}

/** Reads content of any size and encoding, a window at a time. */
export async function secretsIn(chunks: AsyncIterable<Buffer> | Buffer[], path: string): Promise<FoundSecret[]> {
  const found: FoundSecret[][] = [];
  let overlap: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += WINDOW_BYTES) {
      const window = Buffer.concat([overlap, chunk.subarray(at, at + WINDOW_BYTES)]);
      found.push(await secretsInText(textOf(window), path));
      overlap = window.subarray(-OVERLAP_BYTES);
    }
  }
  return found.flat();
}
