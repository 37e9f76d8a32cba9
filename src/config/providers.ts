import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { Env } from "./job.js";

/** What a provider's package is given. */
export interface ProviderConnection {
  apiKey: string | undefined;
  baseURL: string | undefined;
  fetch: typeof fetch;
}

/** What a cloud's own login leaves behind, fetched only when there is no key. */
export interface Logins {
  env: Env;
  azureToken(): Promise<string>;
  googleAuth(): Promise<object>;
}

export interface Provider {
  name: string;
  /** The base URL, unless the workflow gives one. */
  url?: string | ((env: Env) => string | undefined);
  /** The package works the URL out from a region or project. */
  regional?: boolean;
  keyOptional?: boolean;
  /** Variables that stand in for the key, and the action that sets them. */
  login?: { action: string; variables: string[] };
  /** Its id in the price table. */
  prices?: string;
  /** Its name in OpenTelemetry's conventions, where that is not its id. */
  telemetryName?: string;
  /** The output limit, where the provider's own default is too small to write a file. */
  maxOutput?: number;
  /** For a model that the price table does not know. */
  contextWindow?: number;
  /** It has OpenAI's image endpoints. */
  images?: boolean;
  load(model: string, connection: ProviderConnection, logins: Logins): Promise<LanguageModelV3>;
}

async function compatible(model: string, { baseURL = "", ...connection }: ProviderConnection) {
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  return createOpenAICompatible({ ...connection, baseURL, name: "compatible", includeUsage: true })(model);
}

export const openaiResponses = async (model: string, connection: ProviderConnection) =>
  (await import("@ai-sdk/openai")).createOpenAI(connection).responses(model);

async function openai(model: string, connection: ProviderConnection) {
  if (/^https:\/\/(\w+\.)?api\.openai\.com\//.test(connection.baseURL ?? "")) return openaiResponses(model, connection);
  // Other makers' models send their thinking in a field that OpenAI's package drops.
  if (!/^(gpt-\d|o\d)/.test(model)) return compatible(model, connection);
  return (await import("@ai-sdk/openai")).createOpenAI(connection).chat(model);
}

async function azure(model: string, connection: ProviderConnection, { azureToken }: Logins) {
  const { createAzure } = await import("@ai-sdk/azure");
  return createAzure({ ...connection, tokenProvider: connection.apiKey ? undefined : azureToken })(model);
}

async function bedrock(model: string, connection: ProviderConnection, { env }: Logins) {
  return (await import("@ai-sdk/amazon-bedrock")).createAmazonBedrock({
    ...connection,
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1",
    accessKeyId: env.AWS_ACCESS_KEY_ID,
    secretAccessKey: env.AWS_SECRET_ACCESS_KEY,
    sessionToken: env.AWS_SESSION_TOKEN || undefined,
  })(model);
}

async function vertex(model: string, connection: ProviderConnection, { env, googleAuth }: Logins) {
  const claude = model.startsWith("claude");
  if (connection.apiKey && !claude) return (await import("@ai-sdk/google-vertex")).createVertex(connection)(model);
  const settings = {
    ...connection,
    // Credentials are always given: without them Google's library asks the instance metadata service.
    googleAuthOptions: await googleAuth(),
    project: env.GOOGLE_CLOUD_PROJECT,
    location: env.GOOGLE_CLOUD_LOCATION || "global",
  };
  if (claude) return (await import("@ai-sdk/google-vertex/anthropic")).createVertexAnthropic(settings)(model);
  return (await import("@ai-sdk/google-vertex")).createVertex(settings)(model);
}

type Load = Provider["load"];
const anthropic: Load = async (model, at) => (await import("@ai-sdk/anthropic")).createAnthropic(at)(model);
const google: Load = async (model, at) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(at)(model);
const mistral: Load = async (model, at) => (await import("@ai-sdk/mistral")).createMistral(at)(model);
const groq: Load = async (model, at) => (await import("@ai-sdk/groq")).createGroq(at)(model);
const cohere: Load = async (model, at) => (await import("@ai-sdk/cohere")).createCohere(at)(model);
const deepseek: Load = async (model, at) => (await import("@ai-sdk/deepseek")).createDeepSeek(at)(model);
const moonshot: Load = async (model, at) => (await import("@ai-sdk/moonshotai")).createMoonshotAI(at)(model);
const xai: Load = async (model, at) => (await import("@ai-sdk/xai")).createXai(at)(model);
const openrouter: Load = async (model, at) =>
  (await import("@openrouter/ai-sdk-provider")).createOpenRouter({ ...at, compatibility: "strict" }).chat(model);

const LOCAL = { keyOptional: true, contextWindow: 32_000, load: compatible };
const LONG = { maxOutput: 32_000 };
const AWS_LOGIN = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
const GOOGLE_LOGIN = ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"];

const ROWS = {
  openai: { name: "OpenAI", url: "https://api.openai.com/v1", prices: "openai", images: true, load: openai },
  anthropic: { name: "Anthropic", url: "https://api.anthropic.com/v1", prices: "anthropic", ...LONG, load: anthropic },
  google: {
    name: "Google",
    url: "https://generativelanguage.googleapis.com/v1beta",
    prices: "google",
    telemetryName: "gcp.gemini",
    load: google,
  },
  mistral: {
    name: "Mistral",
    url: "https://api.mistral.ai/v1",
    prices: "mistral",
    telemetryName: "mistral_ai",
    load: mistral,
  },
  groq: { name: "Groq", url: "https://api.groq.com/openai/v1", prices: "groq", maxOutput: 16_384, load: groq },
  cohere: { name: "Cohere", url: "https://api.cohere.com/v2", prices: "cohere", load: cohere },
  deepseek: { name: "DeepSeek", url: "https://api.deepseek.com", prices: "deepseek", ...LONG, load: deepseek },
  moonshot: {
    name: "Moonshot",
    url: "https://api.moonshot.ai/v1",
    prices: "moonshotai",
    telemetryName: "moonshot_ai",
    ...LONG,
    load: moonshot,
  },
  xai: { name: "xAI", url: "https://api.x.ai/v1", prices: "x-ai", telemetryName: "x_ai", images: true, load: xai },
  // Without a limit it wants credit for the model's longest reply before each call.
  openrouter: {
    name: "OpenRouter",
    url: "https://openrouter.ai/api/v1",
    prices: "openrouter",
    ...LONG,
    load: openrouter,
  },
  azure: {
    name: "Azure OpenAI",
    url: ({ AZURE_RESOURCE_NAME: resource }) => resource && `https://${resource}.openai.azure.com/openai/v1`,
    login: { action: "azure/login", variables: [] },
    prices: "azure",
    telemetryName: "azure.ai.openai",
    load: azure,
  },
  bedrock: {
    name: "Amazon Bedrock",
    regional: true,
    login: { action: "aws-actions/configure-aws-credentials", variables: AWS_LOGIN },
    prices: "aws",
    telemetryName: "aws.bedrock",
    ...LONG,
    load: bedrock,
  },
  vertex: {
    name: "Vertex AI",
    regional: true,
    login: { action: "google-github-actions/auth", variables: GOOGLE_LOGIN },
    prices: "google",
    ...LONG,
    telemetryName: "gcp.vertex_ai",
    load: vertex,
  },
  cloudflare: { name: "Cloudflare", prices: "cloudflare", maxOutput: 8192, load: compatible },
  minimax: { name: "MiniMax", url: "https://api.minimax.io/v1", prices: "minimax", load: compatible },
  nvidia: { name: "NVIDIA", url: "https://integrate.api.nvidia.com/v1", maxOutput: 16_384, load: compatible },
  zai: { name: "Z.ai", url: "https://api.z.ai/api/paas/v4", prices: "zai", load: compatible },
  ollama_cloud: { name: "Ollama Cloud", url: "https://ollama.com/v1", load: compatible },
  ollama: { name: "Ollama", ...LOCAL },
  llamacpp: { name: "llama.cpp", ...LOCAL },
  gateway: { name: "The gateway", keyOptional: true, images: true, load: compatible },
} satisfies Record<string, Provider>;

export type ProviderId = keyof typeof ROWS;

/** This file loads on every run, so each package is imported only when its provider is called. */
export const PROVIDERS: Record<ProviderId, Provider> = ROWS;
