// The model of the demo: a script, or a real one.
import { providerInputName, readConfig } from "../src/config/config.js";
import type { Env } from "../src/config/job.js";
import type { ProviderId } from "../src/config/providers.js";
import { problemOf } from "../src/lib/errors.js";
import { resolveModel, splitModel } from "../src/models/target.js";
import { fix, plan } from "../test/support/jobs.js";
import { bash, edit, read, say } from "../test/support/model/steps.js";
import type { RunOptions } from "../test/support/stage.js";

type DemoModel = Pick<RunOptions, "script" | "inputs" | "env"> & { description: string };

const TODOS = ["Correct the operator in add()", "Test negative numbers"];
const NEGATIVE_TEST = 'assert.strictEqual(add(-2, -3), -5, "add(-2, -3) should be -5");';
/** Long enough to watch the checklist move. */
const THINKING_MS = 700;
const MOST_TOKENS = 500_000;

export const scriptedModel: DemoModel = {
  description: "a script, so the tokens and the cost below are made up (--help shows how to use a real one)",
  script: [
    plan(TODOS, 0),
    ...fix,
    plan(TODOS, 1),
    read("test.js"),
    edit("test.js", "console.log", `${NEGATIVE_TEST}\nconsole.log`),
    bash("node test.js"),
    plan(TODOS, 2),
    say("`add` subtracted its arguments. It now adds them, and the test also covers negative numbers."),
  ].map((step) => ({ ...step, delayMs: THINKING_MS })),
};

/** Takes the provider's key and URL, and any proxy, from `env`. */
export function realModel(name: string, env: NodeJS.ProcessEnv): DemoModel {
  const { config } = readConfig(env as Env);
  let model: string;
  try {
    model = resolveModel(name, config, {});
  } catch (error) {
    throw new Error(`${problemOf(error).cause} Set PROVIDER_API_KEY, and PROVIDER_API_URL for a local server.`);
  }
  const provider = splitModel(model).provider as ProviderId;
  const { key, url } = config.providers[provider];
  const network = Object.entries(env).filter(([variable]) => /^(https?_proxy|NODE_EXTRA_CA_CERTS)$/i.test(variable));
  return {
    description: `${model}, for at most ${MOST_TOKENS.toLocaleString("en")} tokens`,
    env: { ...Object.fromEntries(network), no_proxy: `127.0.0.1,${env.no_proxy ?? env.NO_PROXY ?? "localhost"}` },
    inputs: {
      model,
      [providerInputName(provider, "key")]: key,
      [providerInputName(provider, "url")]: url,
      "max-total-tokens": MOST_TOKENS,
    },
  };
}
