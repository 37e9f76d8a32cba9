import { readFile } from "node:fs/promises";
import type { Env } from "../config/job.js";
import type { Logins } from "../config/providers.js";
import { type Minted, renewing } from "../lib/async.js";
import { ActionError, messageOf } from "../lib/errors.js";
import { httpFetch } from "../lib/http.js";
import { log } from "../lib/log.js";
import { host, NO_SETTINGS } from "../sandbox/host.js";
import { programOutput } from "../sandbox/process.js";

/** `az` hands out tokens with at least five minutes left. */
const AZURE_TOKEN_MS = 5 * 60_000;

async function askAzure(): Promise<Minted> {
  const command =
    "az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken -o tsv";
  try {
    const token = (await programOutput(host, command.split(" "), { ...NO_SETTINGS, timeoutMs: 60_000 })).trim();
    return { token, lifeMs: AZURE_TOKEN_MS };
  } catch (error) {
    throw new ActionError(
      `There is no key for \`azure\` models, and no Azure login: ${messageOf(error)}`,
      "Set `azure-api-key`, or run `azure/login` first.",
    );
  }
}

async function readGoogleCredentials(env: Env): Promise<object> {
  const { GOOGLE_APPLICATION_CREDENTIALS: path = "", GOOGLE_CLOUD_PROJECT: projectId } = env;
  const credentials = await readFile(path, "utf8")
    .then(JSON.parse)
    // The parser's message would quote the file.
    .catch(() => undefined);
  if (!credentials?.type || !projectId) {
    throw new ActionError(
      "This Vertex AI model needs a credentials file in GOOGLE_APPLICATION_CREDENTIALS and a project in GOOGLE_CLOUD_PROJECT.",
      "Run `google-github-actions/auth` with `project_id` first. `vertex-api-key` serves only Gemini models.",
    );
  }
  const { private_key, client_secret, refresh_token, credential_source } = credentials;
  for (const secret of [private_key, client_secret, refresh_token, credential_source?.headers?.Authorization]) {
    if (secret) log.mask(secret.replace(/^Bearer /, ""));
  }
  return { credentials, projectId, clientOptions: { transporterOptions: { fetchImplementation: httpFetch } } };
}

export function cloudLogins(env: Env): Logins {
  for (const secret of [env.AWS_SECRET_ACCESS_KEY, env.AWS_SESSION_TOKEN]) if (secret) log.mask(secret);

  let google: Promise<object> | undefined;
  return {
    env,
    azureToken: renewing(askAzure),
    googleAuth() {
      // Read once: the login action leaves the file in the workspace, where the agent could rewrite it.
      google ??= readGoogleCredentials(env);
      return google;
    },
  };
}
