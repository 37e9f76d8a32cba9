import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { validRange } from "semver";
import { expect, test } from "vitest";
import { goVersion, nodeVersion, pythonVersion, readVersionFile } from "../../src/features/languages/version-files.js";
import { ActionError } from "../../src/lib/errors.js";
import { scratchFolder, writeTree } from "../support/download-site.js";

const CASES = [
  [nodeVersion, "", "lts/*"],
  [nodeVersion, "22", "22"],
  [nodeVersion, "v20.11.1", "20.11.1"],
  [nodeVersion, "V20.x", "20.x"],
  [nodeVersion, '"18.19"', "18.19"],
  [nodeVersion, ">=18 <21", ">=18 <21"],
  [nodeVersion, "nodejs 22.1.0", "22.1.0"],
  [nodeVersion, "# pinned for CI\nsetting=1\n\nlts/Iron # the old one", "lts/iron"],
  [nodeVersion, "lts/-1", "lts/-1"],
  [nodeVersion, "lts", "lts/*"],
  [nodeVersion, "node", "latest"],
  [nodeVersion, "system", "system"],
  [goVersion, "", "stable"],
  [goVersion, "module example.com/go", "stable"],
  [goVersion, "module a\n\ngo 1.20", "~1.20.0"],
  [goVersion, "module a\n// go 1.10\ngo\t1.22.3 // the minimum", "~1.22.3"],
  [goVersion, "module a\ngo 1.21rc2", "~1.21.0-rc.2"],
  [goVersion, "module a\ngo 1.22\ntoolchain go1.23.4", "~1.23.4"],
  [goVersion, "module a\ngo 1.22\ntoolchain default", "~1.22.0"],
  [goVersion, "module a // (one\ngo 1.24\nrequire (\n\tgo.uber.org/zap v1.27.0\n)", "~1.24.0"],
  [pythonVersion, "", "3.x"],
  [pythonVersion, "3.10", "3.10"],
  [pythonVersion, "# ours\n3.12.4\n3.11", "3.12.4"],
  [pythonVersion, "3.12 3.11", "3.12"],
  [pythonVersion, "3.11.4/envs/site", "3.11.4"],
  [pythonVersion, "Python 3.12.1", "3.12.1"],
  [pythonVersion, "cpython@3.13", "3.13"],
  [pythonVersion, "cpython-3.12.4-linux-x86_64-gnu", "3.12.4"],
  [pythonVersion, ">=3.11,<3.13", ">=3.11 <3.13"],
  [pythonVersion, "==3.12.*", "3.12.*"],
  [pythonVersion, "3.15.0b2", "3.15.0-beta.2"],
  [pythonVersion, "system", "system"],
];

test.each(CASES)("%O reads %j as %s, however it was saved", (read, text, version) => {
  const saved = [text, `${text}\n`, `\uFEFF${text}\n`.replaceAll("\n", "\r\n"), `\n  ${text}\t\n\n`];
  expect(saved.map(read)).toEqual(saved.map(() => version));
});

const utf16 = (text: string) => Buffer.from(`\uFEFF${text}\r\n`, "utf16le").toString();

test.each([
  [nodeVersion, "my-alias", ".nvmrc"],
  [nodeVersion, "20,11", ".nvmrc"],
  [nodeVersion, utf16("v20.11.1"), ".nvmrc"],
  [goVersion, "module a\ngo latest", "go.mod"],
  [goVersion, utf16("module a\r\ngo 1.22"), "go.mod"],
  [pythonVersion, "pypy3.10", ".python-version"],
  [pythonVersion, "3.13t", ".python-version"],
  [pythonVersion, "3,12", ".python-version"],
  [pythonVersion, "my-venv", ".python-version"],
])("%O refuses %j and names the file", (read, text, file) => {
  expect(() => read(text)).toThrow(`\`${file}\` asks for`);
});

test("any text gives a range, an alias or a message", () => {
  const piece = fc.constantFrom(..."0139. \n\r#/-v<>=*x,", "go ", "toolchain ", "lts/", "rc", "python", "1.22");
  const text = fc.array(piece, { maxLength: 10 }).map((pieces) => pieces.join(""));
  const property = fc.property(fc.constantFrom(nodeVersion, goVersion, pythonVersion), text, (read, given) => {
    try {
      const version = read(given);
      return /^(lts\/.+|latest|stable|system)$/.test(version) || validRange(version) !== null;
    } catch (error) {
      return error instanceof ActionError;
    }
  });
  fc.assert(property, { seed: 7, numRuns: 5000 });
});

test("a version file may link to another file of the checkout, and to nothing else", () => {
  const root = writeTree(scratchFolder(), { "repo/.node-version": "22", "repo/.git/config": "1", outside: "1" });
  const repo = join(root, "repo");
  const links = { inside: ".node-version", out: "../outside", git: ".git/config", folder: "." };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(repo, name));
  expect(readVersionFile(repo, "inside")).toBe("22");
  expect(readVersionFile(repo, "absent")).toBe("");
  for (const name of ["out", "git", "folder"]) expect(() => readVersionFile(repo, name)).toThrow("is not a file");
});
