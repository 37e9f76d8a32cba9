import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { withoutOutsideImages } from "../../src/lib/outside-images.js";
import { has } from "../support/capabilities.js";

const SERVER = "https://github.com";
const OUT = "https://example.com/a.png?d=1";
const OWN = `${SERVER}/acme/app/blob/infer-artifacts/1-a/1-shot.png?raw=true`;
const posted = (text) => withoutOutsideImages(text, SERVER);

test.each([
  [`See ![the graph](${OUT}).`, `See [the graph](${OUT}).`],
  [`![](${OUT})`, `[image](${OUT})`],
  [`![a][1]\n\n[1]: ${OUT}`, `!\u2060[a][1]\n\n[1]: ${OUT}`],
  [`<IMG\nsrc=${OUT}>`, `<\u2060IMG\nsrc=${OUT}>`],
  [`\`\`\`mermaid\ngraph TD\nA["<img src='${OUT}'>"]\n\`\`\``, `\`\`\`text\ngraph TD\nA["<img src='${OUT}'>"]\n\`\`\``],
])("%j is posted as %j", (text, expected) => {
  expect(posted(text)).toBe(expected);
});

test.each([
  "//example.com/a.png",
  "https://github.com.example.com/acme/app/raw/a.png",
  "https://github.com:1@example.com/acme/app/raw/a.png",
  `${SERVER}/login/oauth/authorize?client_id=1&state=data`,
  `${SERVER}/acme/app/raw/../../../login/oauth/authorize`,
  `${SERVER}/acme/app/raw/%2e%2e/%2e%2e/%2e%2e/login/oauth/authorize`,
  "../../../login/oauth/authorize",
  "https://camo.githubusercontent.com/1/2",
])("%s is outside", (url) => {
  expect(posted(`![a](${url})`)).not.toContain("![");
  expect(posted(`<img src="${url}">`)).not.toContain("<img");
});

test.each([
  `![my\\_shot.png](${OWN})`,
  `<img width="300" alt="A shot" src="${SERVER}/user-attachments/assets/1-2" />`,
  "![a](https://raw.githubusercontent.com/acme/app/main/a.png) ![b](docs/b.png)",
  `Use \`<img src="${OUT}">\`, \`vec![1]\` or [\`![a](${OUT})\`](${SERVER}), and \`cat a | grep '<img'\`.`,
  `Like this:\n\`\`\`html\n<img src="${OUT}">\n\`\`\`\nand \`<img>\``,
  `1. First:\n   \`\`\`md\n   ![a](${OUT})\n   \`\`\`\n2. Then:\n\n       <img src="${OUT}">`,
  `> ~~~\n> ![a](${OUT})\n> ~~~`,
  `| Tag | Use |\n|---|---|\n| \`<img>\` | a<br>b |\n\n- So:\n  \`\`\`\n  <img>\n  \`\`\``,
  `<!-- infer-action:pull -->\n<details><summary>Log</summary>\n\n\`\`\`\n<img src="${OUT}">\n\`\`\`\n\n</details>`,
  `A note[^1] and a stray \`.\n\n[^1]: <b>It</b>\n\n\`\`\`suggestion\n<img src="${OUT}">\n\`\`\``,
])("%j stays as it is", (text) => {
  expect(posted(text)).toBe(text);
});

describe.skipIf(!has("cmark-gfm"))("as GitHub's own parser renders it", () => {
  const EXTENSIONS = ["table", "autolink", "strikethrough", "tasklist", "footnotes"].flatMap((name) => ["-e", name]);

  /** One shell for all the texts, as starting a program from Node is the slow part. */
  function rendered(texts: string[]) {
    const folder = mkdtempSync(join(tmpdir(), "cmark-"));
    for (const [index, text] of texts.entries()) writeFileSync(join(folder, String(index)), text);
    const each = `for n in $(seq 0 ${texts.length - 1}); do cmark-gfm --unsafe "$@" $n; printf '\\0'; done`;
    const pages = execFileSync("sh", ["-c", each, "sh", ...EXTENSIONS], { cwd: folder, maxBuffer: 2 ** 28 });
    rmSync(folder, { recursive: true });
    return pages.toString().split("\0").slice(0, -1);
  }
  const loads = (page) => /<(img|image|source|video|picture)\b/i.test(page.replaceAll(`<img src="${OWN}"`, ""));
  const IMAGE = `![a](${OUT})`;

  test("an image that only looks like code is not loaded", () => {
    const texts = [
      `| a | b | c |\n|-|-|-|\n| \` | ${IMAGE} | \` |`,
      `www.example.com/\` ${IMAGE} \``,
      `a[^1]\n\n[^1]: b c\n\n    ${IMAGE}`,
      `a|b\n-|-\n<a>\n\`\`\`\n<img src="${OUT}">\n\`\`\``,
      `-\t\n     \n     ${IMAGE}`,
      `>>a\n\t***\n     ${IMAGE}`,
      `[b]: c\n    ${IMAGE}`,
      `${"`".repeat(1001)} ${IMAGE} ${"`".repeat(1001)}`,
      `<search>a\n\n<textarea>\n\n\`\`\`\n</textarea>\n\n\`\`\`\n${IMAGE}\n\`\`\``,
      `![a](${OWN} "|")|\n-|-\n\n[a]: ${OUT}`,
    ];
    expect(rendered(texts).map(loads)).toEqual(texts.map(() => true));
    expect(rendered(texts.map(posted)).map(loads)).toEqual(texts.map(() => false));
  });

  test("no text loads an outside image", () => {
    const images = [IMAGE, `<img src="${OUT}">`, "![r]", `\`${IMAGE}\``, `\`<img src=${OUT}>\``, `<video src=${OUT}>`];
    const inline = fc.constantFrom(
      ...[...images, ...images, `![a](${OWN})`, `<picture><source srcset="${OUT}">`, "![", `](${OUT})`, "<img"],
      ...["`", "``", "`a`", "\\", "!", "[", "]", "](", ")", '"', "|", " ", "a", "<", ">", "www.example.com/", "[^1]"],
      ...["<a b='", "'>", "<!--", "-->", "<br>", "*"],
    );
    const whole = fc.constantFrom(
      ...[
        "",
        "",
        "",
        "",
        "```",
        "```",
        "```",
        "~~~",
        "````",
        "a",
        "a|b",
        "-|-",
        "|a|",
        "|-|",
        ":-",
        "===",
        "---",
        "# a",
      ],
      ...[
        "<a>",
        "<div>",
        "</details>",
        "<source>",
        "<search>",
        "<pre>",
        "</pre>",
        "<!-- a -->",
        `[r]: ${OUT}`,
        ...images,
      ],
    );
    const marks = fc.constantFrom(
      "",
      "",
      "",
      " ",
      "  ",
      "   ",
      "    ",
      "\t",
      "> ",
      ">",
      "- ",
      "-",
      "1. ",
      "2. ",
      "[^1]: ",
    );
    const joined = (piece, maxLength) => fc.array(piece, { maxLength }).map((pieces) => pieces.join(""));
    const line = fc
      .tuple(joined(marks, 2), fc.oneof(whole, whole, joined(inline, 6)))
      .map((parts) => `${parts.join("")}\n`);
    const texts = fc.sample(joined(line, 8), {
      seed: 1,
      numRuns: 1500,
    });
    const pages = rendered(texts.map(posted));
    expect(pages).toHaveLength(texts.length);
    expect(texts.filter((_, index) => loads(pages[index])).map((text) => JSON.stringify(text))).toEqual([]);
  });
});
