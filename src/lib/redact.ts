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

/** Remembers a secret, and returns the forms in which it may turn up. */
export function addSecret(value: string): string[] {
  const forms = value
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line.length >= SHORTEST_SECRET && !line.startsWith("-----"))
    .flatMap((line) => [line, encodeURIComponent(line), Buffer.from(line).toString("base64")]);
  // Longest first, so that a secret inside another cannot leave the rest of that one readable.
  secrets = [...new Set([...secrets, ...forms])].sort((a, b) => b.length - a.length);
  return [...new Set(forms)];
}

export function redactByShape(enabled: boolean): void {
  byShape = enabled;
}

export function holdsSecret(text: string): boolean {
  return secrets.some((secret) => text.includes(secret));
}

export function looksLikeToken(text: string): boolean {
  return text.search(TOKEN_SHAPES) >= 0;
}

export function redact(text: string): string {
  const known = secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), text);
  return byShape ? known.replace(TOKEN_SHAPES, MASK) : known;
}
