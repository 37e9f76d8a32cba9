import { ActionError, messageOf } from "../lib/errors.js";
import { log } from "../lib/log.js";
import { redactByShape } from "../lib/redact.js";
import { isStockWord, passedSecrets, secretValues } from "../lib/secret-shapes.js";
import { INPUT_GROUPS } from "./inputs.js";
import type { Env } from "./job.js";
import { httpUrl, type InputDefinition, input, optional, secret, shaped } from "./parsers.js";
import { PROVIDERS, type ProviderId } from "./providers.js";

type Groups = typeof INPUT_GROUPS;
type Intersection<U> = (U extends unknown ? (group: U) => void : never) extends (all: infer I) => void ? I : never;
type Table = Intersection<Groups[keyof Groups]>;

type InputName = keyof Table;

/** A provider's key and URL, from its inputs or the step's variables. */
interface Access {
  key?: string;
  url?: string;
}

export type Config = { [Name in InputName]: Table[Name] extends InputDefinition<infer T> ? T : never } & {
  providers: Record<ProviderId, Access>;
  /** Nothing leaves the sandbox except through the action. A dry run keeps this, to show the real run's prompt. */
  walled: boolean;
};

export const providerInputName = (id: string, part: keyof Access) => `${id.replaceAll("_", "-")}-api-${part}`;

const apiKey = optional(
  shaped(/^[\x21-\x7e]+$/, "The key holds a space, a line break or a non-ASCII character. Save the secret again."),
);

export const PROVIDER_INPUTS: Record<string, InputDefinition<unknown>> = Object.fromEntries(
  Object.keys(PROVIDERS).flatMap((id) => {
    const row = (part: keyof Access, definition: InputDefinition<unknown>) =>
      [providerInputName(id, part), { ...definition, variable: `${id}_api_${part}`.toUpperCase() }] as const;
    return [
      row("key", secret(apiKey, "", `The key for \`${id}/…\` models.`)),
      row("url", input(optional(httpUrl), "", `The base URL for \`${id}/…\` models.`)),
    ];
  }),
);

export const INPUTS: Record<string, InputDefinition<unknown>> = Object.assign(
  {},
  ...Object.values(INPUT_GROUPS),
  PROVIDER_INPUTS,
);

/** The first of each pair is of no use without the second. */
const NEEDS: [InputName, InputName][] = [
  ["anthropic-federation-rule-id", "anthropic-organization-id"],
  ["anthropic-organization-id", "anthropic-federation-rule-id"],
  ["openai-identity-provider-id", "openai-service-account-id"],
  ["openai-service-account-id", "openai-identity-provider-id"],
  ["github-app-client-id", "github-app-private-key"],
  ["github-app-private-key", "github-app-client-id"],
];

function givenText(env: Env, name: string, { variable, default: fallback }: InputDefinition<unknown>): string {
  const given = env[`INPUT_${name.toUpperCase()}`]?.trim() || (variable && env[variable]?.trim());
  // A default that is an expression is the runner's to fill in.
  return given || (fallback.startsWith("$") ? "" : fallback);
}

export interface ParsedInputs {
  /** A bad input has its default here, so that the run can still say what is wrong where it was asked. */
  config: Config;
  secrets: string[];
  /** One line for each bad input, by name. */
  faults: Map<string, string>;
}

export function readConfig(env: Env): ParsedInputs {
  const values: Record<string, unknown> = {};
  const secrets: string[] = [];
  const faults = new Map<string, string>();
  for (const [name, row] of Object.entries(INPUTS)) {
    const given = givenText(env, name, row);
    // Masking `ollama`, which people give as a local server's key, would garble the comment.
    if (row.secret && given && !isStockWord(given)) secrets.push(given);
    try {
      values[name] = row.parse(given);
    } catch (error) {
      const shown = row.secret || given.length > 60 || given.includes("\n") ? "not valid" : JSON.stringify(given);
      faults.set(name, `\`${name}\` is ${given ? shown : "missing"}. ${messageOf(error)}`);
      values[name] = name === "model" ? "" : row.parse(givenText({}, name, row));
    }
  }
  for (const [name, needed] of NEEDS) {
    if (values[name] && !values[needed] && !faults.has(needed)) {
      faults.set(name, `\`${name}\` is not enough. Give \`${needed}\` too.`);
    }
  }
  const access = (id: string) => ({
    key: values[providerInputName(id, "key")],
    url: values[providerInputName(id, "url")],
  });
  const providers = Object.fromEntries(Object.keys(PROVIDERS).map((id) => [id, access(id)]));
  const config = { ...values, providers } as Config;
  config.walled = config.sandbox && !config["network-allow"].some(({ host }) => host === "*");
  secrets.push(...secretValues(Object.entries(config["otel-exporter-otlp-headers"])));
  secrets.push(...config["pass-env"].flatMap((name) => passedSecrets(name, env[name] ?? "")));
  return { config, secrets, faults };
}

/** Reads the inputs, and sets the log up for them before anything is printed. */
export function loadInputs(env: Env): ParsedInputs {
  const inputs = readConfig(env);
  for (const secret of inputs.secrets) log.mask(secret);
  log.setDebug(inputs.config.debug || env.RUNNER_DEBUG === "1");
  redactByShape(inputs.config["enable-heuristic-redaction"]);
  return inputs;
}

export function badInputs(faults: string[]): ActionError {
  const cause = faults.length === 1 ? "An input needs changing:" : `${faults.length} inputs need changing:`;
  return new ActionError(
    [cause, ...faults.map((fault) => `- ${fault}`)].join("\n"),
    "Correct the step's `with:` block in the workflow.",
  );
}
