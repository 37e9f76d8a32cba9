import fc from "fast-check";
import { expect, test } from "vitest";
import { badInputs, INPUTS, readConfig } from "../../src/config/config.js";
import { configWith } from "../support/values.js";

test.for([
  ["sandbox", " False\r\n", false],
  ["debug", "yes", true],
  ["max-turns", "1,000", 1000],
  ["max-total-tokens", "2_000_000", 2_000_000],
  ["max-cost-usd", "$2.50", 2.5],
  ["compact-auto-at", "75%", 75],
  ["target-issue", "#12", 12],
  ["version", "0.180.0", "v0.180.0"],
  ["allowed-actors", "@Ada, Renovate[bot],\r\n", ["ada", "renovate"]],
  ["apt", "- libpq-dev # for psycopg\r\n\r\n- 'jq'", ["libpq-dev", "jq"]],
  ["languages", "[Go, TypeScript]", ["go", "node"]],
  ["web-fetch-domains", "https://Docs.example.com/, *.example.org", ["docs.example.com", "example.org"]],
  ["artifact-extensions", ".PNG *.txt", ["png", "txt"]],
  ["hooks-path", "./.husky/", ".husky"],
  ["bash-allow-append", "npm( .*)?, a{1,3},\n[a,b]+ x", ["npm( .*)?", "a{1,3}", "[a,b]+ x"]],
  ["otel-resource-attributes", "team = core, note=a%20b", { team: "core", note: "a b" }],
  ["model-pricing", "a/b: input=$3, output=15", { "a/b": { input: 3, output: 15 } }],
])("%s reads %j", ([name, typed, value]) => {
  expect(configWith({ [name]: typed })[name]).toEqual(value);
});

test.for([
  ["max-cost-usd", "2,50", "written like 2.5"],
  ["max-turns", "1.000", "whole number"],
  ["compact-auto-at", "10", "from 20 to 100"],
  ["hooks-path", "../hooks", "inside the repository"],
  ["apt", "jq;reboot", "Debian package name"],
  ["task-direct", "{{promt}}", "Its variables are prompt"],
  ["pass-env", "NPM_TOKEN=abc", "name, not its value"],
])("%s refuses %j", ([name, typed, remedy]) => {
  expect(() => configWith({ [name]: typed })).toThrow(remedy);
});

test("one message lists every bad input, and shows no secret", () => {
  const { faults } = readConfig({ "INPUT_MAX-TURNS": "0", "INPUT_OPENAI-API-KEY": "Bearer sk-made-up" });
  const { message } = badInputs([...faults.values()]);
  expect(message).toMatch(
    /^3 inputs need changing:\n- `model` is missing.*\n- `max-turns` is "0".*\n- `openai-api-key`/,
  );
  expect(message).not.toContain("made-up");
});

test("the word that a local server takes for a key is not masked", () => {
  const { secrets } = readConfig({ OPENAI_API_KEY: "ollama", "INPUT_GROQ-API-KEY": "made-up-key" });
  expect(secrets).toEqual(["made-up-key"]);
});

test("a list reads the same however it is typed", () => {
  const names = fc.uniqueArray(fc.stringMatching(/^[a-z][a-z0-9]{1,8}$/), { minLength: 1 });
  const separator = fc.constantFrom(",", ", ", " ", "\n", "\r\n", " ,\r\n\r\n  ", "\t", "\n- ");
  const property = fc.property(names, separator, fc.constantFrom("", ",", "\r\n", " "), (list, between, end) => {
    expect(configWith({ apt: list.join(between) + end }).apt).toEqual(list);
  });
  fc.assert(property, { seed: 1 });
});

test("any text in any input gives a value or a remedy", () => {
  const property = fc.property(
    fc.constantFrom(...Object.keys(INPUTS)),
    fc.string({ unit: "binary" }),
    (name, typed) => {
      const { faults } = readConfig({ INPUT_MODEL: "a/b", [`INPUT_${name.toUpperCase()}`]: typed });
      for (const [faulty, message] of faults) {
        expect(faulty).toBe(name);
        expect(message).toMatch(/\. (Use|Write|Give|The|\{\{)/);
      }
    },
  );
  fc.assert(property, { seed: 2, numRuns: 500 });
});
