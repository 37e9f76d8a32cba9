import { readConfig } from "../../src/config/config.js";

/** The action's settings for these inputs. */
export function configWith(inputs: object = {}) {
  const given = Object.entries({ model: "openai/gpt-4o", ...inputs });
  const { config, faults } = readConfig(
    Object.fromEntries(given.map(([name, value]) => [`INPUT_${name.toUpperCase()}`, String(value)])),
  );
  if (faults.size > 0) throw new Error([...faults.values()].join("\n"));
  return config;
}

export const requestWith = (change: object = {}) => ({
  kind: "mention" as const,
  intent: "change" as const,
  text: "@infer fix it",
  actor: { login: "maintainer", bot: false },
  subject: {
    number: 1,
    isPull: false,
    title: "A bug",
    body: "It is wrong.",
    author: "maintainer",
    association: "NONE",
  },
  source: { type: "comment" as const, id: 99_999 },
  askedAt: "2026-06-01T00:00:00Z",
  ...change,
});

export const threadWith = (change: object = {}) => ({
  ...{ defaultBranch: "main", defaultTip: "main-tip", unfetched: 0 },
  ...{ posts: [], labels: [], reviewThreads: [], branches: [], linked: [] },
  ...change,
});

export const pullWith = (change: object = {}) => ({
  ...{ id: "PR_1", number: 1, url: "", title: "A change", open: true, draft: false, own: false },
  ...{ headRef: "feature", headSha: "head", headProtected: false },
  ...{ baseRef: "main", baseSha: "old-base", baseTip: "base-tip" },
  ...change,
});

export const postWith = (body: string, change: object = {}) => ({
  ...{ id: 1, author: "colleague", association: "MEMBER", createdAt: "2026-01-01T00:00:00Z", own: false, body },
  ...change,
});
