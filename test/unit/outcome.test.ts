import fc from "fast-check";
import { expect, test } from "vitest";
import { readOutcome } from "../../src/agent/outcome.js";

const F = "```";
const OUTCOME = { status: "done", title: "fix(sum): add the arguments", closes: true };
const JSON_TEXT = JSON.stringify(OUTCOME);
const block = (json, info = "json:outcome") => `${F}${info}\n${json}\n${F}`;
const LABELS = [
  "json:outcome",
  "json outcome",
  "outcome",
  "JSON:Outcome",
  "json: outcome",
  " json-outcome",
  "outcome.json",
];

test.each([
  ...LABELS.map((info) => `Fixed.\n\n${block(JSON_TEXT, info)}`),
  `Fixed.\r\n\r\n${F}json:outcome\r\n${JSON_TEXT}\r\n${F}\r\n`,
  `Fixed.\n~~~json:outcome\n${JSON_TEXT}\n~~~`,
  `Fixed. ${F}json:outcome ${JSON_TEXT}${F}`,
  `Fixed.\n\n    ${F}json:outcome\n    ${JSON_TEXT}\n    ${F}`,
  `Fixed.\n${F}json\noutcome\n${JSON_TEXT}\n${F}`,
  `Fixed.\n${F}json:outcome\n${JSON_TEXT}`,
  `Fixed.\n<outcome>${JSON_TEXT}</outcome>`,
  `Fixed.\n\n${block(JSON_TEXT, "json")}`,
  `Fixed.\n\n**Outcome:**\n${block(JSON_TEXT, "")}`,
  `${block(JSON_TEXT)}\nFixed.`,
  `${F}json:outcome\n${JSON_TEXT}\n\nFixed.`,
  `${block('{"status": "unfinished"}')}\nFixed.\n${block(JSON_TEXT)}`,
  `Fixed.\n${block(`{status: 'Completed', Title: "${OUTCOME.title}", closes: "true", // yes\n mood: 1, description: null,}`)}`,
  `Fixed.\n${F}json:outcome\n${JSON_TEXT.slice(0, -1)}, "description": "It now a`,
])("reads %j", (reply) => {
  expect(readOutcome(reply)).toEqual({ text: "Fixed.", outcome: OUTCOME });
});

test("a description may hold fences and raw line breaks", () => {
  const description = `Before:\n${F}js\nif (a) {\n}\n${F}\nAfter.`;
  const reply = `Fixed.\n${block(`{"description": "${description}"}`)}\nThanks.`;
  expect(readOutcome(reply)).toEqual({ text: "Fixed.\n\nThanks.", outcome: { description } });
});

test("the prompt's own example says nothing", () => {
  expect(readOutcome(block('{"status": "done|question|unfinished", "title": "", "description": "…"}')).outcome).toEqual(
    {},
  );
});

test.each([
  `The API returns:\n${block('{"status": "done"}', "json")}`,
  `A task.\n${block('{"status": "done", "id": 4}', "json")}`,
  `A task.\n${block(JSON_TEXT, "json")}\nThat is its shape.`,
  "End with a `json:outcome` block.",
  block("outcome = run()", ""),
])("leaves the answer %j as it is", (reply) => {
  expect(readOutcome(reply)).toEqual({ text: reply });
});

test("structured output is not taken for the outcome", () => {
  const reply = block('{"status": "done"}', "json");
  expect(readOutcome(reply, true)).toEqual({ text: reply });
});

const prose = fc
  .array(fc.constantFrom("It adds.", '"quoted"', "{a}", "\n\n", "`x`", '5" wide'), { maxLength: 5 })
  .map((words) => `A ${words.join(" ")} z`);

test("any fields, in any spelling of the fence, come back whole", () => {
  const text = fc
    .array(fc.oneof(fc.string(), fc.constantFrom(F, "\n", '"', "}", "\\", `${F}json:outcome\n`)))
    .map((parts) => `a${parts.join("")}z`);
  const outcome = fc.record({
    status: fc.constantFrom("done", "question", "unfinished"),
    title: text,
    description: text,
    closes: fc.boolean(),
  });
  const property = fc.property(
    prose,
    outcome,
    fc.constantFrom(...LABELS),
    fc.nat(2),
    prose,
    (before, given, info, indent, after) => {
      const reply = `${before}\n${block(JSON.stringify({ ...given, other: [{}] }, null, indent), info)}\n${after}`;
      expect(readOutcome(reply)).toEqual({ text: `${before}\n\n${after}`, outcome: given });
    },
  );
  fc.assert(property, { seed: 16, numRuns: 300 });
});

test("however its JSON is broken, the block is not shown and the answer is whole", () => {
  const damage = fc.array(
    fc.tuple(fc.nat(JSON_TEXT.length), fc.nat(4), fc.constantFrom("", '"', "\\", "\n", ",", "{", "}", "[")),
    { maxLength: 4 },
  );
  const property = fc.property(prose, damage, prose, (before, edits, after) => {
    const json = edits.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), JSON_TEXT);
    expect(readOutcome(`${before}\n${block(json)}\n${after}`).text).toBe(`${before}\n\n${after}`);
  });
  fc.assert(property, { seed: 16, numRuns: 500 });
});
