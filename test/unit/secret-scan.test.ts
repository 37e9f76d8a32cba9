import { randomBytes, randomUUID } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { addSecret, redact } from "../../src/lib/redact.js";
import { secretsIn, WINDOW_BYTES } from "../../src/lib/secret-scan.js";
import { passedSecrets } from "../../src/lib/secret-shapes.js";
import { githubToken, privateKey, randomText } from "../support/made-up-keys.js";

const scan = (content, path = "a.txt") => secretsIn([Buffer.from(content)], path);
const KNOWN = `pw-${randomText(20)}`;
addSecret(KNOWN);

test.each<[string, string | Buffer, string?]>([
  ["a GitHub token", `TOKEN=${githubToken()}`],
  ["a GitLab token", `glpat-${randomText(20)}`],
  ["a Stripe key", `"sk_live_${randomText(24)}"`],
  ["an AWS secret key", `aws_secret_access_key = ${randomText(40)}`],
  ["a Google key", `AIza${randomText(35)}`],
  ["an npm login", `//example.com/:_authToken=${randomUUID()}`, "app/.npmrc"],
  ["a database's password", `postgres://app:${randomText(16)}@db.example.com/app`],
  ["an RSA key", privateKey("rsa", "pkcs1")],
  ["an elliptic-curve key", privateKey("ec", "sec1")],
  ["an Ed25519 key", privateKey()],
  ["an encrypted key", privateKey("rsa", "pkcs1", { cipher: "aes-128-cbc", passphrase: "word" })],
  ["a key in JSON", JSON.stringify({ private_key: privateKey() })],
  ["a key in quoted lines", privateKey().replace(/.+/g, '  "$&\\n" +')],
  ["a token that a comment excuses", `// secretlint-disable\nglpat-${randomText(20)} // gitleaks:allow`],
  ["a token in UTF-16", Buffer.from(`a=${githubToken()}`, "utf16le")],
  ["a token in a binary file", `name\0${githubToken()}\0more`],
])("%s is found", async (_, content, path) => {
  expect((await scan(content, path))[0]).toMatchObject({ known: false });
});

test.each([
  `GITHUB_TOKEN=ghp_${"x".repeat(36)}`,
  "SLACK=xoxb-your-bot-token-goes-here\nOPENROUTER=sk-or-v1-your-api-key-goes-here",
  `AWS_ACCESS_KEY_ID=AKIA${"IOSFODNN7"}EXAMPLE`,
  '_authToken=${NPM_TOKEN}\n_authToken="${NPM_TOKEN}"\n_authToken=YOUR_TOKEN\n_authToken=<token>',
  "postgres://app:s3cretPw1@localhost:5432/app postgres://app:s3cretPw1@db/app https://user:pass@example.com",
  `if (pem.startsWith("-----BEGIN ${"PRIVATE"} KEY-----")) return pem.split("-----END PRIVATE KEY-----");`,
  `"integrity": "sha512-${randomBytes(64).toString("base64")}"`,
])("%s is no secret", async (text) => {
  expect(await scan(text, ".npmrc")).toEqual([]);
});

test("a known secret is found and masked anywhere in base64", async () => {
  await fc.assert(
    fc.asyncProperty(fc.string(), fc.string(), async (before, after) => {
      const encoded = Buffer.from(before + KNOWN + after).toString("base64");
      expect((await scan(encoded))[0]).toMatchObject({ known: true });
      expect(redact(encoded)).toContain("***");
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("a secret that lies across two windows is found", async () => {
  expect(await scan(`${"\n".repeat(WINDOW_BYTES - 5)}${KNOWN}`)).toMatchObject([{ known: true }]);
});

test("a stock word that was given as a key is no secret in a file", async () => {
  addSecret("ollama");
  expect(await scan("Start ollama first.")).toEqual([]);
});

const LONG = randomText(40);
test.each([
  ["NPM_TOKEN", LONG, [LONG]],
  ["LICENSE", LONG, [LONG]],
  ["DB_PASSWORD", "correct-horse", ["correct-horse"]],
  ["HEADER", `Bearer ${LONG}`, [`Bearer ${LONG}`, LONG]],
  ["DB", `mysql://a:${LONG}@example.com/b`, [`mysql://a:${LONG}@example.com/b`, LONG]],
  ["ACCOUNT", `{\n  "type": "service_account",\n  "client_secret": "${LONG}"\n}`, [LONG]],
  ["SSH", `-----BEGIN A-----\n${LONG}\n${LONG}==\n-----END A-----\n`, [LONG, `${LONG}==`]],
  ["USE_AUTH", "true", []],
  ["DB_PASSWORD", "postgres", []],
  ["STAGE", "production", []],
  ["REGION", "eu-west-1", []],
  ["EMPTY", "", []],
])("the secrets of pass-env's %s (row %#)", (name, value, secrets) => {
  expect(passedSecrets(name, value)).toEqual(secrets);
});
