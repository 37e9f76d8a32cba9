const MASK = "***";

/** Shorter values are ordinary words too often to replace. */
const SHORTEST_SECRET = 6;

const TOKEN_SHAPES = new RegExp(
  [
    String.raw`\bghs_\d+_[\w.-]{20,}`,
    String.raw`\bgh[pousr]_[A-Za-z0-9]{30,}`,
    String.raw`\bgithub_pat_\w{40,}`,
    String.raw`\bsk-(?:ant|proj|or|svcacct)-[\w-]{20,}`,
    String.raw`\bsk-[A-Za-z0-9]{32,}`,
    String.raw`\b(?:gsk_|xai-|npm_|hf_)[A-Za-z0-9]{32,}`,
    String.raw`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
    String.raw`\bAIza[\w-]{35}`,
    String.raw`\bxox[abprs]-[\w-]{20,}`,
    String.raw`-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]{40,}(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?`,
  ].join("|"),
  "g",
);

let secrets: string[] = [];
let byShape = true;

/** Inside a longer base64 text, such as a login, a secret has one of three forms, less the characters at its ends. */
function withinBase64(line: string): string[] {
  const bytes = Buffer.from(line);
  const whole = (from: number) => bytes.subarray(from, bytes.length - ((bytes.length - from) % 3)).toString("base64");
  return bytes.length < 12 ? [] : [0, 1, 2].map(whole);
}

/** Remembers a secret, and returns the forms in which it may turn up. */
export function addSecret(value: string): string[] {
  const lines = value
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line.length >= SHORTEST_SECRET && !line.startsWith("-----"));
  const forms = lines.flatMap((line) => [line, encodeURIComponent(line), Buffer.from(line).toString("base64")]);
  // Longest first, so that a secret inside another cannot leave the rest of that one readable.
  secrets = [...new Set([...secrets, ...forms, ...lines.flatMap(withinBase64)])].sort((a, b) => b.length - a.length);
  return [...new Set(forms)];
}

export function redactByShape(enabled: boolean): void {
  byShape = enabled;
}

export function holdsSecret(text: string): boolean {
  return secrets.some((secret) => text.includes(secret));
}

export const knownSecretsIn = (text: string) => secrets.filter((secret) => text.includes(secret));

export const tokenShapesIn = (text: string): string[] => text.match(TOKEN_SHAPES) ?? [];

export const isKnownSecret = (text: string) => holdsSecret(text) || text.search(TOKEN_SHAPES) >= 0;

export function redact(text: string): string {
  const known = secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), text);
  return byShape ? known.replace(TOKEN_SHAPES, MASK) : known;
}
