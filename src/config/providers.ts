export const PROVIDERS = { openai: {}, anthropic: {} };

export type ProviderId = keyof typeof PROVIDERS;
