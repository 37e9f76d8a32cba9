import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { copyInto } from "../../src/features/artifacts.js";
import { imageUrlsIn, isOnGitHub, servedAt } from "../../src/features/images.js";
import { asksForDemo } from "../../src/features/recording/recording.js";
import { delimited, fieldsOf, replaceFields } from "../../src/infer-cli/telemetry-relay.js";

const SERVER = "https://github.com";
const ID = "0b1c2d3e-1111-4222-8333-444455556666";
const UPLOAD = `${SERVER}/user-attachments/assets/${ID}`;
const SEEDED = { seed: 7, numRuns: 300 };

describe("a post's images", () => {
  test.each([
    [`![a](${UPLOAD} "title")`, [UPLOAD]],
    [`![a][shot]\n\n[shot]: ${UPLOAD}`, [UPLOAD]],
    [`<IMG\r\n  alt='src="https://example.com/no"' SRC=${UPLOAD} >`, [UPLOAD]],
    [`> ![quoted](${UPLOAD})`, [UPLOAD]],
    [`Look:\n\n${UPLOAD}\n`, [UPLOAD]],
    ["![](https://example.com/a?b=1&c=2)", ["https://example.com/a?b=1&c=2"]],
    [`[a link](${UPLOAD})`, []],
    [`\`\`\`\n![a](${UPLOAD})\n<img src="${UPLOAD}">\n\`\`\``, []],
    [`<!--\n\n<img src="${UPLOAD}">\n\n-->`, []],
    ["![](docs/a.png) ![](file:///a.png) ![](data:image/png;base64,AAAA) ![](http://)", []],
  ])("%j", (markdown, urls) => expect(imageUrlsIn(markdown)).toEqual(urls));

  test("any text gives web URLs or nothing", () => {
    const piece = fc.constantFrom("![", "](", ")", "<img ", "src=", '"', ">", "https://", "a.b", "%", "\n", "`", "[");
    const text = fc.array(piece, { maxLength: 30 }).map((pieces) => pieces.join(""));
    fc.assert(
      fc.property(text, (markdown) => imageUrlsIn(markdown).every((url) => /^https?:$/.test(new URL(url).protocol))),
      SEEDED,
    );
  });

  test.each([
    [UPLOAD, true],
    ["https://private-user-images.githubusercontent.com/1/2.png", true],
    ["https://github-production-user-asset-6210df.s3.amazonaws.com/1/2.png", true],
    ["https://other.s3.amazonaws.com/2.png", false],
    ["http://camo.githubusercontent.com/a", false],
    ["https://camo.githubusercontent.com:8443/a", false],
    ["https://github.com.example.com/a", false],
    ["https://notgithubusercontent.com/a", false],
    ["https://github.com@example.com/a", false],
    ["https://example.com/?github.com", false],
  ])("%s is GitHub's: %s", (url, expected) => expect(isOnGitHub(url, SERVER)).toBe(expected));

  test("an upload is paired with its signed link, and an image from elsewhere with GitHub's proxy", () => {
    const signed = `https://private-user-images.githubusercontent.com/1/2-${ID}.png?jwt=a&b`;
    const proxied = "https://camo.githubusercontent.com/digest/hex";
    const rendered = `<img src="https://example.com/${ID}">
      <a href="#"><img src="${signed.replace("&", "&amp;")}" alt="Image" style="max-width: 100%;"></a>
      <img src="${proxied}" alt="" data-canonical-src="https://example.com/a.png">`;
    expect(servedAt(UPLOAD, rendered, SERVER)).toBe(signed);
    expect(servedAt("https://example.com/a.png", rendered, SERVER)).toBe(proxied);
    expect(servedAt("https://example.com/b.png", rendered, SERVER)).toBe("https://example.com/b.png");
  });
});

test.each([
  ["implement it and demo it", true],
  ["Demonstrate the fix.", true],
  ["fix it, then /demo", true],
  ["end with a **demo**!", true],
  ["fix demo/app.js, src/demo and demo.js", false],
  ["rename my-demo to demo_two", false],
  ["add the demographics page", false],
  ["run `npm run demo`\n\n> make a demo", false],
])("%j asks for a demo: %s", (text, expected) => {
  expect(asksForDemo({ intent: "change", text })).toBe(expected);
  expect(asksForDemo({ intent: "review", text })).toBe(false);
});

describe("protobuf", () => {
  const [from, to] = [Buffer.from("broker/a"), Buffer.from("a much longer name ".repeat(9))];
  const NUMBERS = Buffer.from("08ffffffffffffffffff01" + "110102030405060708" + "1d01020304", "hex");

  test("a string is replaced at any depth, and all around it is kept", () => {
    const layers = fc.array(fc.tuple(fc.integer({ min: 1, max: 3000 }), fc.string({ maxLength: 200 })), {
      maxLength: 8,
    });
    fc.assert(
      fc.property(layers, (around) => {
        const nested = (core: Buffer) =>
          around.reduce(
            (inner, [field, text]) => Buffer.concat([NUMBERS, delimited(field, inner), delimited(9, text)]),
            core,
          );
        expect(replaceFields(nested(from), [[from, to]]).toString("hex")).toBe(nested(to).toString("hex"));
      }),
      SEEDED,
    );
  });

  test("text that merely holds the string stays, and so do bytes that are no message", () => {
    const sentence = delimited(1, "calling broker/a failed");
    expect(replaceFields(sentence, [[from, to]])).toEqual(sentence);
    expect(fieldsOf(sentence.subarray(0, -1))).toBeUndefined();
    fc.assert(
      fc.property(fc.uint8Array(), (given) => {
        const bytes = Buffer.from(given);
        expect(Buffer.concat(fieldsOf(bytes)?.map(({ whole }) => whole) ?? [bytes])).toEqual(bytes);
      }),
      SEEDED,
    );
  });
});

test.runIf(process.platform === "linux")("artifacts past a limit, or moved behind a link, are not copied", () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "copies-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(join(root, "real"));
  symlinkSync("real", join(root, "swapped"));
  for (const name of ["real/a.txt", "huge.log"]) writeFileSync(join(root, name), "text");
  truncateSync(join(root, "huge.log"), 201 * 1024 * 1024);
  const found = ["swapped/a.txt", "huge.log", ...Array(201).fill("real/a.txt")];
  const { leftOut } = copyInto(
    join(root, "copies"),
    found.map((name) => ({ name, path: join(root, name) })),
    ["txt", "log"],
  );
  expect(leftOut.map(({ why }) => why)).toEqual([
    "behind a link",
    "over the limit of 200 MiB in all",
    "over the limit of 200 files",
  ]);
  expect(readdirSync(join(root, "copies/real"))).toHaveLength(200);
});
