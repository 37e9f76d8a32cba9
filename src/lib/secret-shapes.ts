import { isKnownSecret } from "./redact.js";

const SECRET_PART = /TOKEN(?!IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|ACCESSKEY|PRIVATEKEY|WEBHOOK|COOKIE/;
const SECRET_WORD =
  /(^|_)(KEYS?|PASS|_PWD|PW|PAT|O?AUTH|AUTHORIZATION|CREDS?|DSN|JWT|BEARER|SALT|PIN|OTP|SAS|SESSION|SIGNATURE|EXTRAHEADER|CONNECTION_?STRING)(_|$)|._PWD|[A-Z]KEY$/;

/** Judges a variable's or a setting's name, in any of the usual spellings. */
export function isSecretName(name: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[^A-Za-z\d]/g, "_")
    .toUpperCase();
  return SECRET_PART.test(words) || SECRET_WORD.test(words);
}

const URL_LOGIN = /(?<=:\/\/)[^\s/]*@/g;

export const withoutLogins = (text: string) => text.replace(URL_LOGIN, "");

/** The names that a line sets, as in `a.b=`, `"a": `, `a "…"` or `-Da=`. */
export function setsSecret(line: string): boolean {
  const names = line.match(/(?<![\w.-])[\w.-]+(?=["']?\s*[=:]|"?\s+")/g) ?? [];
  return names.some(isSecretName);
}

/** Without its heading, a section's other settings would fall into the one before. */
const HEADING = /^\s*\[[\w.-]+( "[^"]*")?\]\s*$/;
const GIT_CREDENTIAL_HELPER = /^\s*helper\s*=/;

const isLogin = (line: string) =>
  isKnownSecret(line) || GIT_CREDENTIAL_HELPER.test(line) || (setsSecret(line) && !HEADING.test(line));

/** A package manager's settings without its logins: mirrors and proxies still apply. */
export function withoutCredentials(settings: string): string {
  return withoutLogins(settings)
    .replace(/<(servers|[\w.-]*(?:token|secret|password|passphrase|key))>[\s\S]*?<\/\1>/gi, "")
    .split(/(?<!\\\r?)\n/)
    .filter((line) => !isLogin(line))
    .join("\n");
}

/** Words, small numbers, paths and bare addresses. */
const ORDINARY_VALUE =
  /^(([A-Za-z][a-z]{0,15}|[A-Z]{1,12})([ ,._/-]([a-z]{1,16}|\d{1,4}))*|\d{1,6}|[.~]{0,2}\/[\w./-]*|https?:\/\/[\w.:-]+[a-z/]*)$/;

export const isOrdinaryValue = (value: string) => ORDINARY_VALUE.test(value);

/** The values of headers or variables that must be masked. Masking `production` would garble the log and the comment. */
export const secretValues = (pairs: Iterable<[string, string]>) =>
  [...pairs].flatMap(([name, value]) =>
    isSecretName(name) || !isOrdinaryValue(value) ? [value, value.replace(/^[A-Za-z]+\s+/, "")] : [],
  );

const STOCK_WORD =
  /^(?:true|false|(?:en|dis)abled|required|optional|default|development|staging|production|testing|localhost|postgres|ollama|password|secret|changeme|example|placeholder|unused|not-?needed)$/i;

/** What people set where a secret is asked for and none is needed. */
export const isStockWord = (value: string) => STOCK_WORD.test(value);

/** The secrets in a variable that `pass-env` hands to the agent. */
export function passedSecrets(name: string, value: string): string[] {
  const lines = value.trim().split(/\r?\n/);
  // The other lines of a key file, such as `"type": "service_account",`, are in many an ordinary file.
  if (lines.length > 1) return lines.flatMap((line) => secretsInLine(line.trim()));
  const isPlain = isOrdinaryValue(value) && !isSecretName(name);
  const [, password = ""] = /:\/\/[^\s:/@]*:([^\s/@]+)@/.exec(value) ?? [];
  const parts = [
    isPlain ? "" : value,
    isOrdinaryValue(password) ? "" : password,
    /^(?:Bearer|Basic) (\S+)$/.exec(value)?.[1],
  ];
  return parts.filter((part): part is string => Boolean(part) && !isStockWord(part ?? ""));
}

function secretsInLine(line: string): string[] {
  const [, name, value = ""] = /^(?:export )?"?([\w./:-]+?)"? *[=:] *["']?([^=].*?)["']?,?$/.exec(line) ?? [];
  if (!name) return /[\w+/=-]{12}/.test(line) && !isOrdinaryValue(line) ? [line] : [];
  return isSecretName(name) || /:\/\/[^/]*@|[\w+/=-]{32}/.test(value) ? passedSecrets(name, value) : [];
}
