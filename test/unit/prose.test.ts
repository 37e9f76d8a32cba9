import { HtmlRenderer, Parser } from "commonmark";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { imageUrlsIn } from "../../src/features/images.js";
import { isOwnText } from "../../src/github/record.js";
import { withoutOutsideImages } from "../../src/lib/outside-images.js";
import { codeBlocksOf, proseOf, sanitizeMarkdown, visibleText } from "../../src/lib/prose.js";

const html = (markdown) => new HtmlRenderer().render(new Parser().parse(markdown));

const PIECES = [
  ...["\n", "\n\n", "\r\n", " ", "    ", "> ", "- ", "1. ", "`", "``", "```", "\n```\n", "~~~", "\\", "# "],
  ...["<!--", "-->", "<details>", "</details>", "<pre>", "<div>", "<?", "word", "😀", " @octocat ", " fixes #1 "],
  "<!-- infer-action:v1 {} -->",
];
const markdown = fc.array(fc.constantFrom(...PIECES), { maxLength: 14, size: "max" }).map((pieces) => pieces.join(""));
const often = { seed: 1, numRuns: 3000 };

describe("visibleText", () => {
  test.each([
    ["a <!-- hidden --> b", "a  b"],
    ["It fails on <port>80<!-- hidden -->80</port>", "It fails on <port>80<!-- … -->80</port>"],
    ["a\r\n<!--\r\nhidden\r\n\r\nstill\r\n-->\r\nb", "a\n\nb"],
    ["a\n\n<!-- never closed\n\nhidden", "a"],
    ["<!-- `hidden` -->a", "a"],
    ["a\u200bb\u202e\u{e0041}\ufeff", "ab"],
    ["a\n\n[//]: # (hidden)", "a"],
    ['a\n\n[unused]: https://example.com "hidden"', "a"],
    ["See [it][1].\n\n[1]: https://example.com", "See [it][1].\n\n[1]: https://example.com"],
    ["The log:\n[error]: timeout", "The log:\n[error]: timeout"],
    ["`<!-- shown -->`", "`<!-- shown -->`"],
    ["```html\n<!-- shown -->\n```", "```html\n<!-- shown -->\n```"],
    ["> ```html\n> <!-- shown -->\n> ```", "> ```html\n> <!-- shown -->\n> ```"],
    ["A stray <!-- is shown\n\nand so is this", "A stray <!-- is shown\n\nand so is this"],
    ["👨‍👩‍👧 می‌خواهم", "👨‍👩‍👧 می‌خواهم"],
  ])("of %j is %j", (text, shown) => {
    expect(visibleText(text)).toBe(shown);
  });

  test("never keeps a comment that the page hides", () => {
    fc.assert(
      fc.property(markdown, markdown, (before, after) => {
        const text = `${before}<!-- secret -->${after}`;
        if (html(text).includes("<!-- secret -->")) expect(visibleText(text)).not.toContain("secret");
      }),
      often,
    );
  });
});

describe("sanitizeMarkdown", () => {
  test("leaves ordinary Markdown and all code as it is", () => {
    const text = "## Done\n\n- `@param` and a@b.dev, see #3\n\n```ts\n@Injectable() // fixes #1 <!-- x -->\n```";
    expect(sanitizeMarkdown(text, 1000)).toBe(text);
    expect(sanitizeMarkdown("> ```ts\n> @Input() a;\n> ```", 1000)).toBe("> ```ts\n> @Input() a;\n> ```");
  });

  test("closes the fence that a cut leaves open", () => {
    expect(sanitizeMarkdown(`\`\`\`\`js\n${"x".repeat(100)}`, 12)).toBe("````js\nxxxxx\n````\n\n*(cut short)*");
  });

  test("pings no one, closes no issue, forges no marker and swallows nothing after it", () => {
    fc.assert(
      fc.property(markdown, fc.integer({ min: 1, max: 200 }), (text, most) => {
        const safe = sanitizeMarkdown(text, most);
        const page = html(`${safe}\n\n**after**`);
        expect(page).toMatch(/<p><strong>after<\/strong><\/p>\n$/);
        const outsideCode = page.replace(/<code[^>]*>.*?<\/code>/gs, "");
        expect(outsideCode).not.toMatch(/ @octocat|fixes #1|<!--/);
        expect(page.split("<details>").length).toBeLessThanOrEqual(page.split("</details>").length);
        expect(isOwnText(safe)).toBe(false);
        expect(safe.isWellFormed()).toBe(true);
      }),
      often,
    );
  });
});

const filled = (piece, characters = 65_000) => piece.repeat(characters / piece.length);

// No clock is needed: a parser that is quadratic in one of these runs into the test's time limit.
test.each([
  ...[
    "`",
    "` ",
    "[",
    "> ",
    "- ",
    "<",
    "\n",
    "<!-- a -->",
    "[a]: #\n",
    "[a](",
    "[a](b",
    "[a](<b",
    "![[]()",
    '[]( "',
    "*a_ ",
    "<!A ",
  ].map((piece) => [piece, /^(`|<!A)/.test(piece) ? `a ${filled(piece)}` : filled(piece)]),
  ["nested lists over empty lines", `${filled("- ", 30_000)}a${filled("\n", 30_000)}`],
  ["quotations that may continue", filled("> # a\nb\n", 120_000)],
  ["nested emphasis", `${filled("*a **a ", 32_000)}b${filled(" a** a*", 32_000)}`],
  ["tables with short rows", filled(`${filled("|a", 500)}\n${filled("|-", 500)}\n${filled("a\n", 500)}\n`)],
  ["a heading of spaces", `# a${filled(" ")}b`],
])("a full comment of %j is read to its end", (_, filler) => {
  const text = `start\n\n${filler}\n\n<!-- hidden -->\n\n![a](https://example.com/a.png) end\n\n\`\`\`json\n1\n\`\`\``;
  expect(proseOf(text)).toContain("end");
  expect(visibleText(text)).toContain("end");
  expect(visibleText(text)).not.toContain("hidden");
  expect(sanitizeMarkdown(text, 200_000)).toContain("end");
  expect(codeBlocksOf(text).at(-1)).toMatchObject({ info: "json", text: "1\n" });
  expect(imageUrlsIn(text)).toEqual(["https://example.com/a.png"]);
  expect(withoutOutsideImages(text, "https://github.com")).not.toContain("![a]");
});

test("a mention counts however deep its list is", () => {
  expect(proseOf(`${"- ".repeat(50)}@infer fix`)).toContain("@infer fix");
});
