import { Parser } from "commonmark";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseRecord, renderRecord } from "../../src/github/record.js";
import { BothEnds, clip, dollars, duration } from "../../src/lib/format.js";
import { defuse } from "../../src/lib/log.js";
import { code, fenced, plainLine } from "../../src/lib/markdown.js";
import { addSecret, redact } from "../../src/lib/redact.js";
import { createLog } from "../support/runner-log.js";

const PIECES = [
  "`",
  "``",
  "```",
  "\n",
  "\r",
  " ",
  "a",
  "@b",
  "#1",
  "-->",
  "<!--",
  "<b>",
  "*",
  "[x](y)",
  "\\",
  "::",
  "##[",
  "error",
  "]",
  "😀",
];
const awkward = fc.array(fc.constantFrom(...PIECES), { maxLength: 25 }).map((pieces) => pieces.join(""));
const check = (...args) => fc.assert(fc.property(...args), { seed: 3, numRuns: 500 });

function nodesOf(markdown) {
  const nodes = [];
  const walker = new Parser().parse(markdown).walker();
  for (let step = walker.next(); step; step = walker.next())
    if (!step.node.isContainer || step.entering) nodes.push(step.node);
  return nodes.filter(({ type }) => type !== "document" && type !== "paragraph");
}

test("figures", () => {
  expect([0, 60_000, 3_661_000].map(duration)).toEqual(["0s", "1m 0s", "1h 1m 1s"]);
  expect([0, 0.0031, 1.5].map((amount) => dollars(amount))).toEqual(["$0.00", "$0.0031", "$1.50"]);
  expect(dollars(0.0256, 0.0056)).toBe("$0.0256");
});

test("text stays text in a code span, in a fence and in a line", () => {
  check(awkward, (text) => {
    expect(nodesOf(`${fenced(text)}\n\nend`).map(({ type }) => type)).toEqual(["code_block", "text"]);
    expect(nodesOf(`x ${code(`y${text}`)}`).map(({ type }) => type)).toEqual(["text", "code"]);
    const nodes = nodesOf(`x ${plainLine(text)}`).filter(({ type }) => type !== "code");
    expect(nodes.filter(({ type }) => type !== "text")).toEqual([]);
    expect(nodes.map(({ literal }) => literal).join(" ")).not.toMatch(/@b|#1/);
  });
});

test("text cannot issue a log command", () => {
  check(awkward, (text) => {
    const log = createLog();
    for (const line of defuse(`${text}::error::x ##[error]y`).split(/[\r\n]/)) log.add(line);
    expect(log.commands).toEqual([]);
  });
});

test("cuts keep to their limit and split no character", () => {
  check(fc.array(awkward), fc.integer({ min: 3, max: 60 }), (pieces, most) => {
    const whole = pieces.join("");
    const kept = pieces.reduce((ends, piece) => ends.add(piece), new BothEnds(most)).toString();
    expect(clip(whole, most).length).toBeLessThanOrEqual(most);
    expect([clip(whole, most).isWellFormed(), kept.isWellFormed()]).toEqual([true, true]);
    if (whole.length <= most) expect(kept).toBe(whole);
    else expect(kept.length).toBeLessThan(most + 40);
  });
});

test("a record is one hidden line, whatever it holds", () => {
  check(awkward, (request) => {
    const record = { key: "k", run: "1", attempt: "1", outcome: "success", request };
    const line = renderRecord(record);
    expect(line.slice(4, -3)).not.toMatch(/--|[<>@\r\n]/);
    expect(parseRecord(`${line}\r\nThe answer`)).toEqual(record);
    expect(parseRecord(`Quoting:\n${line}`)).toBeUndefined();
  });
});

test("a version 1 record opens whole", () => {
  const stored = String.raw`<!-- infer-action:v1 {"key":"Ab3dEf","run":"7","attempt":"1","outcome":"stopped-early","request":"\u0040infer fix","branch":"fix/issue-1","files":["a.js"],"cost":0.04,"shared":true,"reviewed":"abc","findings":[{"key":"f0","path":"a.js","line":2,"body":"Off by one."}]} -->`;
  expect(parseRecord(stored)).toEqual({
    ...{ key: "Ab3dEf", run: "7", attempt: "1", outcome: "stopped-early", request: "@infer fix" },
    ...{ branch: "fix/issue-1", files: ["a.js"], cost: 0.04, shared: true, reviewed: "abc" },
    findings: [{ key: "f0", path: "a.js", line: 2, body: "Off by one." }],
  });
});

test("a secret is redacted as it is, in a URL and in base64", () => {
  const secret = "made-up/secret+1";
  addSecret(secret);
  const forms = [secret, encodeURIComponent(secret), btoa(secret), `ghp_${"a1".repeat(18)}`];
  expect(redact(forms.join(" "))).toBe("*** *** *** ***");
});
