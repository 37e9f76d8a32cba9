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

async function openai(model: string, connection: ProviderConnection) {
  const official = /^https:\/\/(\w+\.)?api\.openai\.com\//.test(connection.baseURL ?? "");
  // Other makers' models send their thinking in a field that OpenAI's package drops.
  if (!official && !/^(gpt-\d|o\d)/.test(model)) return compatible(model, connection);
  const provider = (await import("@ai-sdk/openai")).createOpenAI(connection);
  return official ? provider.responses(model) : provider.chat(model);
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

const LOCAL = { keyOptional: true, contextWindow: 32_000, load: compatible };

const ROWS = {
  openai: { name: "OpenAI", url: "https://api.openai.com/v1", prices: "openai", images: true, load: openai },
  anthropic: {
    name: "Anthropic",
    url: "https://api.anthropic.com/v1",
    prices: "anthropic",
    maxOutput: 32_000,
    load: async (model, connection) => (await import("@ai-sdk/anthropic")).createAnthropic(connection)(model),
  },
  google: {
    name: "Google",
    url: "https://generativelanguage.googleapis.com/v1beta",
    prices: "google",
    load: async (model, connection) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(connection)(model),
  },
  mistral: {
    name: "Mistral",
    url: "https://api.mistral.ai/v1",
    prices: "mistral",
    load: async (model, connection) => (await import("@ai-sdk/mistral")).createMistral(connection)(model),
  },
  groq: {
    name: "Groq",
    url: "https://api.groq.com/openai/v1",
    prices: "groq",
    maxOutput: 16_384,
    load: async (model, connection) => (await import("@ai-sdk/groq")).createGroq(connection)(model),
  },
  cohere: {
    name: "Cohere",
    url: "https://api.cohere.com/v2",
    prices: "cohere",
    load: async (model, connection) => (await import("@ai-sdk/cohere")).createCohere(connection)(model),
  },
  deepseek: {
    name: "DeepSeek",
    url: "https://api.deepseek.com",
    prices: "deepseek",
    maxOutput: 32_000,
    load: async (model, connection) => (await import("@ai-sdk/deepseek")).createDeepSeek(connection)(model),
  },
  moonshot: {
    name: "Moonshot",
    url: "https://api.moonshot.ai/v1",
    prices: "moonshotai",
    maxOutput: 32_000,
    load: async (model, connection) => (await import("@ai-sdk/moonshotai")).createMoonshotAI(connection)(model),
  },
  xai: {
    name: "xAI",
    url: "https://api.x.ai/v1",
    prices: "x-ai",
    images: true,
    load: async (model, connection) => (await import("@ai-sdk/xai")).createXai(connection)(model),
  },
  openrouter: {
    name: "OpenRouter",
    url: "https://openrouter.ai/api/v1",
    prices: "openrouter",
    // Without a limit it wants credit for the model's longest reply before each call.
    maxOutput: 32_000,
    async load(model, connection) {
      const { createOpenRouter } = await import("@openrouter/ai-sdk-provider");
      return createOpenRouter({ ...connection, compatibility: "strict" }).chat(model);
    },
  },
  azure: {
    name: "Azure OpenAI",
    url: ({ AZURE_RESOURCE_NAME: resource }) => resource && `https://${resource}.openai.azure.com/openai/v1`,
    login: { action: "azure/login", variables: [] },
    prices: "azure",
    load: azure,
  },
  bedrock: {
    name: "Amazon Bedrock",
    regional: true,
    login: {
      action: "aws-actions/configure-aws-credentials",
      variables: ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    },
    prices: "aws",
    maxOutput: 32_000,
    load: bedrock,
  },
  vertex: {
    name: "Vertex AI",
    regional: true,
    login: {
      action: "google-github-actions/auth",
      variables: ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"],
    },
    prices: "google",
    maxOutput: 32_000,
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
