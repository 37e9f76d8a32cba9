import { HtmlRenderer, Parser } from "commonmark";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isOwnText } from "../../src/github/record.js";
import { proseOf, sanitizeMarkdown, visibleText } from "../../src/lib/prose.js";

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

describe("tamed", () => {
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

test.each(["`", "` ", "[", "> ", "<", "\n", "<!-- a -->", "[a]: #\n"])("a full comment of %j is read", (piece) => {
  const text = `a ${piece.repeat(65_000 / piece.length)}\n\n-->\n\nend`;
  for (const result of [proseOf(text), visibleText(text), sanitizeMarkdown(text, 200_000)])
    expect(result).toContain("end");
});
