import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readStructured } from "../../src/agent/answer.js";
import { readFindings } from "../../src/review/read-findings.js";

const block = (tag, value) => `\`\`\`${tag}\n${typeof value === "string" ? value : JSON.stringify(value)}\n\`\`\``;
const findings = (value) => block("json:findings", value);
const one = { path: "a.js", line: 3, body: "Wrong." };

describe("findings", () => {
  test("are taken out of the answer, with the ids of what was fixed", () => {
    const text = `Verdict.\r\n\r\n${findings([one])}\n\n${block("json:fixed", ["F1", "F12"])}\n\nThat is all.`;
    expect(readFindings(text, true)).toEqual({
      answer: "Verdict.\n\nThat is all.",
      findings: [{ ...one, side: "RIGHT", severity: "minor" }],
      fixed: ["F1", "F12"],
      unlisted: false,
    });
  });

  test.each([
    [
      { path: "./a.js", line: "3", start_line: null },
      { path: "a.js", line: 3 },
    ],
    [{ line: 0 }, { line: undefined }],
    [{ line: "3-5" }, { start_line: 3, line: 5 }],
    [
      { side: "left", severity: "HIGH" },
      { side: "LEFT", severity: "major" },
    ],
    [{ severity: "constructor" }, { severity: "minor" }],
    [
      { original: "a\r\nb\r\n", suggestion: "" },
      { original: "a\nb", suggestion: "" },
    ],
    [{ body: `Use b.\n\n${block("suggestion", "  b")}` }, { body: "Use b.", suggestion: "  b" }],
  ])("may be written as %j", (given, read) => {
    expect(readFindings(findings([{ ...one, ...given }]), true).findings).toMatchObject([read]);
  });

  test("may come alone or in an object", () => {
    for (const value of [one, { findings: [one] }]) {
      expect(readFindings(findings(value), true).findings).toMatchObject([one]);
    }
  });

  test.each(
    ["[{", '"none"', [{ line: 1, body: "x" }], [{ ...one, body: " " }], [{ ...one, path: "a\0" }]].map((v) => [v]),
  )("stay in the answer as text when they are %j", (value) => {
    const read = readFindings(`Verdict.\n\n${findings(value)}`, false);
    expect(read).toMatchObject({ findings: [], fault: expect.stringContaining("malformed") });
    expect(read.answer).toContain("json:findings");
  });

  test("are missed only where they are required, and a repair replaces the broken block", () => {
    expect(readFindings("Fine.", false).fault).toBeUndefined();
    expect(readFindings("Fine.", true).fault).toContain("no `json:findings`");
    const repaired = readFindings(`Verdict.\n\n${findings("[{")}\n\n${findings([one])}`, true);
    expect(repaired).toMatchObject({ answer: "Verdict.", findings: [one] });
  });

  test("in several sound blocks are all kept", () => {
    const other = { ...one, path: "b.js" };
    expect(readFindings(`${findings([one])}\n\n${findings([other])}`, true).findings).toMatchObject([one, other]);
  });

  test("keep any text, and no JSON makes the reader throw", () => {
    fc.assert(
      fc.property(
        fc.string({ unit: fc.constantFrom("`", "```", "\n", '"', "\\", "é", "~") }),
        fc.json(),
        (text, json) => {
          const body = `a${text}z`;
          expect(readFindings(findings([{ ...one, body }]), true).findings).toMatchObject([{ body }]);
          const read = readFindings(findings(json), true);
          expect(read.fault !== undefined || read.answer === "").toBe(true);
        },
      ),
      { seed: 1 },
    );
  });
});

describe("structured output", () => {
  const schema = '{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}';
  const read = (...replies) => readStructured(replies.join("\n\n"), replies.at(-1), schema);

  test.each([
    [[`Here:\n${block("json", '{ "n": 1 }')}`]],
    [[block("", { n: 1 })]],
    [[block("JSON", { n: 1 })]],
    [[' {"n": 1}']],
    [[block("json", { n: 1 }), "See above."]],
    [[block("json", { n: "x" }), '{"n": 1}']],
    [[`${block("json", { n: 1 })}\nRun:\n${block("", "npm test")}`]],
  ])("is found in %j", async (replies) => {
    expect(await read(...replies)).toEqual({ json: '{"n":1}' });
  });

  test("that is wrong says how", async () => {
    expect((await read(block("json", { n: "x" }))).fault).toContain("n must be integer");
    expect((await read("No JSON.")).fault).toContain("no `json` block");
  });
});
