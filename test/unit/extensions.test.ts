import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readConfig } from "../../src/config/config.js";
import { readJob } from "../../src/config/job.js";
import { readServers } from "../../src/features/mcp/servers.js";
import { changesBetween, mergeIndex } from "../../src/features/memory/facts.js";
import { isThisRepository, remoteOf } from "../../src/features/memory/memory.js";
import { namesIn, parseSkill } from "../../src/features/skills.js";
import { ActionError } from "../../src/lib/errors.js";
import { linesWithin } from "../../src/lib/format.js";

const SEEDED = { seed: 7, numRuns: 200 };
const variable = (expression: string) => `\${${expression}}`;

describe("mcp-config", () => {
  const docs = { name: "docs", command: "node", args: ["a.js", "8080"], env: {} };
  const one = (server: object, variables = {}) => readServers(JSON.stringify({ mcpServers: { a: server } }), variables);

  test.for([
    '{"mcpServers":{"docs":{"command":"node","args":["a.js",8080]}}}',
    '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"docs": {"command": "node", "args": ["a.js", "8080",],},\r\n\t},\r\n}\r\n',
    "{'mcpServers': {'docs': {'command': 'node', 'args': ['a.js', '8080']}}}",
    '{\n  // ours\n  "servers": {"docs": {"type": "stdio", "command": "node", "args": ["a.js", "8080"]}}\n}',
    '{"mcpServers": { /* ours */\n"docs": {"command": "node", // the server\n"args": ["a.js", "8080"]}}}',
    '"mcpServers": {"docs": {"command": "node", "args": ["a.js", "8080"]}}',
    '{\n\u00a0\u00a0"mcpServers":\u00a0{"docs": {"command": "node", "args": ["a.js", "8080"]}}}',
    "mcpServers:\n  docs:\n    command: node\n    args: [a.js, 8080]",
  ])("reads %j", (text) => {
    expect(readServers(text, {}).servers).toEqual([docs]);
  });

  test("keeps any text that JSON can hold", () => {
    const text = fc.string({ unit: fc.constantFrom(..."a /*#:,'\"\\\n\t{}é😀") });
    fc.assert(
      fc.property(fc.array(text), (args) => {
        expect(one({ command: "x", args }).servers[0]).toMatchObject({ args });
      }),
      SEEDED,
    );
  });

  test("answers any other text with a cause", () => {
    const pieces = ['"mcpServers"', '"a"', '"command"', '"url"', ..."{}[]:,*&\n ", "null", "*x", "1"];
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 14 }), (parts) => {
        try {
          readServers(parts.join(""), {});
        } catch (error) {
          expect(error).toBeInstanceOf(ActionError);
        }
      }),
      { ...SEEDED, numRuns: 1000 },
    );
  });

  test.for([
    [{}, "needs either a `command` or a `url`"],
    [{ command: "x", args: "a b" }, "`a.args`: Invalid input: expected array"],
    [{ url: "example.com/mcp" }, "must start with https://"],
    [{ command: "x", env: { KEY: variable("UNSET") } }, "the variable UNSET, which is empty"],
  ])("refuses %j", ([server, cause]) => {
    expect(() => one(server as object)).toThrow(cause as string);
  });

  test("fills in variables as text", () => {
    const args = [variable("A"), variable("B:-fallback"), variable("env:A"), "$A"];
    expect(one({ command: "x", args }, { A: '"$&' }).servers[0]).toMatchObject({
      args: ['"$&', "fallback", '"$&', "$A"],
    });
  });

  test.for([
    [
      { command: "x", env: { PASSWORD: "letmein", ODD: "x9Yq2-77", MODE: "production", PORT: 8080 } },
      "letmein x9Yq2-77",
    ],
    [{ command: "x", env: { DATA: "./data/v2", HOST: "https://api.example.com/v" } }, ""],
    [{ command: "x", args: ["--api-key", "first1", "--token=second2", "-e", "TOKEN", "image"] }, "first1 second2"],
    [{ command: "x", args: ["postgres://app:third3@db/main", "--no-auth", "./files"] }, "third3"],
    [{ url: "https://a.example/mcp?key=fourth&mode=fast", headers: { Accept: "application/json" } }, "fourth"],
    [{ url: "https://a.example/s/0123456789abcdef0123/mcp" }, "0123456789abcdef0123"],
  ])("masks the secrets of %j, and no ordinary word", ([server, secrets]) => {
    expect(one(server as object).secrets.join(" ")).toBe(secrets);
  });
});

describe("skills", () => {
  test.for([
    "---\nname: a\ndescription: Use when: asked\n---\nBody",
    '\ufeff\r\n--- \r\ndescription: "Use when: asked"\r\n---\r\n\r\nBody\r\n',
    "---\ndescription: >-\n  Use when:\n  asked\nlicense: MIT\n---\nBody",
    "---\nargument-hint: [file] [format]\ndescription: Use when: asked\nallowed-tools: Bash(git add: *)\n---\nBody",
    "---\ndescription: Use when:\n  asked\nname: a\n---\nBody",
    "---\ndescription:\n  'Use when: asked'\n---\nBody",
  ])("reads %j", (text) => {
    expect(parseSkill(text)).toEqual({ description: "Use when: asked", body: "Body" });
  });

  test.for([
    ["@infer /PDF, then (/kit:lint).", ["pdf", "kit:lint"]],
    ["Use the release-notes skill", ["release-notes"]],
    ["fix /pdf/index.js, /pdf.js, src/pdf and https://a.example/pdf", []],
    ["`/pdf`\n\n> /pdf\n\n<!-- /pdf -->", []],
  ])("%j names %j", ([request, names]) => {
    expect(namesIn(request as string)).toEqual(names);
  });

  test("a long list says how much is left out", () => {
    expect(linesWithin(["one", "two", "three", "a"], 9)).toBe("one\ntwo\n… and 2 more");
  });
});

describe("memory", () => {
  const job = readJob({ GITHUB_REPOSITORY: "acme/widgets" });
  const remote = (repo: string, more = {}) =>
    remoteOf({ job, config: readConfig({ "INPUT_GITHUB-TOKEN": "own", "INPUT_MEMORY-REPO": repo, ...more }).config });

  test.for([
    ["https://github.com/acme/memory/", "own"],
    ["acme/memory", "own"],
    ["https://gitlab.example/acme/memory", ""],
    ["https://github.com.example/acme/memory", ""],
    ["https://github.com@elsewhere.example/acme/memory", ""],
    ["git@github.com:acme/memory.git", undefined],
  ])("%s gets the token %j", ([repo, token]) => {
    const found = remote(repo as string);
    expect(found.usesGitHubToken ? "own" : found.token).toBe(token);
  });

  test.for(["http://github.com/a/b", "file:///srv/memory", "/srv/memory", "ext::sh", "-oProxyCommand=x:y", "a b:c"])(
    "%s is refused",
    (repo) => expect(() => remote(repo)).toThrow("must be an https or ssh URL"),
  );

  test("a credential of the wrong kind is named", () => {
    expect(() => remote("git@github.com:a/b", { "INPUT_MEMORY-TOKEN": "t" })).toThrow("needs memory-deploy-key");
    expect(() => remote("a/b", { "INPUT_MEMORY-DEPLOY-KEY": "k" })).toThrow("needs an ssh memory-repo");
    expect(() => remote("git@github.com:a/b", { "INPUT_MEMORY-DEPLOY-KEY": "ssh-ed25519 AAAA" })).toThrow(
      "private key",
    );
  });

  test("the repository itself is recognised in each spelling", () => {
    const same = ["Acme/Widgets", "git@github.com:acme/widgets.git", "ssh://git@ssh.github.com:443/acme/widgets"];
    const others = ["acme/widgets-memory", "https://gitlab.example/acme/widgets"];
    expect([...same, ...others].filter((repo) => isThisRepository(repo, job))).toEqual(same);
  });

  test("after any runs' changes, the index has one line for each fact, the latest", () => {
    const change = fc.tuple(fc.constantFrom("a", "b", "p/a", "p/b"), fc.option(fc.nat(9)));
    fc.assert(
      fc.property(fc.array(fc.uniqueArray(change, { selector: ([key]) => key })), (runs) => {
        const expected = new Map<string, string | undefined>();
        let index = "";
        for (const run of runs) {
          const changes = run.map(([key, n]) => ({
            path: `${key}.md`,
            fact: n === null ? undefined : { text: "", entry: `- [${key}](${key}.md) - ${n}` },
          }));
          for (const { path, fact } of changes) expected.set(path, fact?.entry);
          index = mergeIndex(index, changes);
          expect(mergeIndex(index, changes)).toBe(index);
          expect(index).toMatch(/^# Memory Index\n\n(- .*\n)*$/);
        }
        expect([...(index.match(/^- .*/gm) ?? [])].sort()).toEqual([...expected.values()].filter(Boolean).sort());
      }),
      SEEDED,
    );
  });

  test("a flood of changes is refused", () => {
    const flood = new Map(Array.from({ length: 201 }, (_, n) => [`fact-${n}.md`, "text"]));
    expect(() => changesBetween(new Map(), flood)).toThrow("at most 200");
  });
});
