import { chmodSync, existsSync, linkSync, lstatSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { encode } from "iconv-lite";
import { expect, test } from "vitest";
import { toolRig } from "./rig.js";
import { NOTEBOOK } from "./samples.js";

/** Text that each encoding holds, and bytes that it does not give back. */
const ENCODINGS = [
  { encoding: "utf-8", bom: false, text: "é ü 日本語 🙂", stray: "ff" },
  { encoding: "utf-8", bom: true, text: "é 🙂", stray: "e282" },
  { encoding: "utf-16le", bom: true, text: "日本 \u0a0d 🙂", stray: "00d8" },
  { encoding: "utf-16be", bom: true, text: "日本 🙂", stray: "dc80" },
  { encoding: "utf-16le", bom: false, text: "Größe", stray: "" },
  { encoding: "utf-32le", bom: true, text: "🙂", stray: "ffffffff" },
  { encoding: "windows-1252", bom: false, text: "café", stray: "81" },
  { encoding: "windows-1251", bom: false, text: "Это функция для сложения двух чисел", stray: "" },
  { encoding: "shift_jis", bom: false, text: "二つの数を足す関数です。表示します", stray: "879a" },
  { encoding: "gbk", bom: false, text: "这个函数用于计算两个数的和", stray: "" },
];

test("an edit changes only its own bytes, over encodings, line ends and modes", async () => {
  const { at, bytes, read, edit, write } = await toolRig({ files: { a: "" } });
  linkSync(at("a"), at("hard"));
  symlinkSync("a", at("soft"));
  const line = fc.record({ isCrlf: fc.boolean(), hasStray: fc.boolean(), isChanged: fc.boolean() });
  const arbitrary = fc.record({
    kind: fc.constantFrom(...ENCODINGS),
    lines: fc.array(line, { minLength: 1, maxLength: 8 }),
    ending: fc.constantFrom("\n", "\r\n", "\r", "mixed"),
    endsInNewline: fc.boolean(),
    mode: fc.constantFrom(0o644, 0o600, 0o755, 0o4755),
    name: fc.constantFrom("a", "hard", "soft"),
    range: fc.tuple(fc.nat(), fc.nat()),
    whole: fc.boolean(),
  });
  const property = fc.asyncProperty(arbitrary, async (given) => {
    const { kind, lines, ending, endsInNewline, mode, name, range, whole } = given;
    const [first, last] = range.map((n) => n % lines.length).sort();
    const changes = (index) => index === first || (index > first && index <= last && lines[index].isChanged);
    const spelt = (text) => encode(text, kind.encoding);
    const fileWith = (isEdited) =>
      Buffer.concat([
        spelt(kind.bom ? "\ufeff" : ""),
        ...lines.flatMap(({ isCrlf, hasStray }, index) => [
          spelt(`${isEdited && changes(index) ? `$& ${kind.text} new` : "old"}${index} ${kind.text} `),
          Buffer.from(hasStray ? kind.stray : "", "hex"),
          spelt(" ;"),
          spelt(index === lines.length - 1 && !endsInNewline ? "" : ending.replace("mixed", isCrlf ? "\r\n" : "\n")),
        ]),
      ]);
    writeFileSync(at("a"), fileWith(false));
    chmodSync(at("a"), mode);

    const seen = [...(await read(name)).matchAll(/^\d+\t(.*)/gm)].map(([, text]) => text);
    const wanted = seen.map((text, index) => (changes(index) ? `$& ${kind.text} new${text.slice(3)}` : text));
    const part = (all) => all.slice(first, last + 1).join("\n");
    const result = whole
      ? await write(name, wanted.join("\n") + (endsInNewline ? "\n" : ""))
      : await edit(name, part(seen), part(wanted));

    expect(result).toBe(whole ? "Written." : "Edited.");
    expect(bytes("a").toString("hex")).toBe(fileWith(true).toString("hex"));
    expect(statSync(at("hard"))).toMatchObject({ nlink: 2, mode: 0o100000 | mode });
    expect(lstatSync(at("soft")).isSymbolicLink()).toBe(true);
  });
  await fc.assert(property, { seed: 13, numRuns: 600 });
});

test("new lines get their neighbour's ending, and lines that move keep their own", async () => {
  const files = { mixed: "a\r\nb\nc\r\n\n\r\nd", dos: "\ufeffa\r\nb", unix: "a\n" };
  const { edit, write, text } = await toolRig({ files });
  await edit("mixed", "a\nb\nc", "a\na2\nb\nb2\nc\nc2");
  await edit("mixed", "\n\nd", "\n\nd\ne");
  expect(text("mixed")).toBe("a\r\na2\r\nb\nb2\nc\r\nc2\r\n\n\r\nd\r\ne");
  await edit("dos", "a\r\nb", "a\r\nb\nc");
  expect(text("dos")).toBe("\ufeffa\r\nb\r\nc");
  await write("dos", "\ufeffx\ny\n");
  await write("unix", "spelt\r\nout\r\n");
  expect([text("dos"), text("unix")]).toEqual(["\ufeffx\r\ny\r\n", "spelt\r\nout\r\n"]);
});

test("refuses text that the file cannot hold", async () => {
  const files = { latin: encode("café\n", "latin1"), damaged: Buffer.from("c3a9c3a9ff61ff", "hex") };
  const { edit, write, bytes } = await toolRig({ files });
  expect(await edit("latin", "café", "→")).toMatch(/^Error: The file's encoding, windows-1252, cannot hold "→"/);
  expect(await write("latin", "日")).toMatch(/cannot hold "日"/);
  expect(await edit("latin", "c", "\udc80")).toMatch(/new_string must be valid Unicode/);
  expect(await edit("damaged", "\ufffda\ufffd", "\ufffdb")).toMatch(/bytes that are not valid text/);
  expect([bytes("latin"), bytes("damaged")]).toEqual([files.latin, files.damaged]);
});

test("a miss by indentation says so, and shows the very lines", async () => {
  const { edit } = await toolRig({ files: { a: "\t},\n\tFlush: func() {\n\t\treturn flush\n\t},\n" } });
  expect(await edit("a", "  Flush: func() {\n    return flush\n  },", "x")).toMatch(
    /only in its indentation:\n2\t.*\n3\t.*\n4\t\t},$/,
  );
});

test("a miss shows the nearest match, and several hits their lines", async () => {
  const source = "function sub(a, b) {\n\treturn a - b;\n}\n\nfunction add(a, b) {\n\treturn a - b;\n}\naaa\n";
  const { edit, text } = await toolRig({ files: { a: source } });
  const nearest = "Error: old_string was not found. The nearest match:\n5\tfunction add(a, b) {\n6\t\treturn a - b;";
  expect(await edit("a", "function add(a,b) {\n    return a - b;", "x")).toBe(nearest);
  expect(await edit("a", "5\tfunction add(a, b) {\n6\t\treturn a - b;", "x")).toBe(nearest);
  expect(await edit("a", "zebra crossing", "x")).toMatch(/Nothing in the file is like it/);
  expect(await edit("a", "a - b", "x")).toMatch(/in 2 places \(line 2, 6\)/);
  expect(await edit("a", "aa", "x")).toMatch(/in 2 places \(line 8\)/);
  expect(await edit("a", "", "x")).toMatch(/old_string is empty/);
  expect(await edit("a", "sub", "sub")).toMatch(/are the same/);
  expect(text("a")).toBe(source);
  expect(await edit("a", "a - b", "0", { replace_all: true })).toBe("Edited in 2 places.");
  expect(await edit("missing", "a", "b")).toBe("Error: missing does not exist.");
});

test("MultiEdit makes all of its edits, in order, or none", async () => {
  const { call, text } = await toolRig({ files: { a: "one\n" } });
  const multi = (file_path, ...pairs) =>
    call("MultiEdit", { file_path, edits: pairs.map(([old_string, new_string]) => ({ old_string, new_string })) });
  expect(await multi("a", ["one", "two"], ["one", "x"])).toMatch(/^Error: Edit 2 of 2 failed, so none was made/);
  expect(text("a")).toBe("one\n");
  expect(await multi("a", ["one", "two"], ["two", "three"])).toBe("Edited.");
  expect(await multi("new/b", ["", "one"], ["one", "two"])).toBe("Edited.");
  expect([text("a"), text("new/b")]).toEqual(["three\n", "two"]);
});

test("edits a notebook's cell as Read shows it, and keeps the JSON valid", async () => {
  const { edit, write, text } = await toolRig({ files: { "a.ipynb": NOTEBOOK } });
  expect(await edit("a.ipynb", 'name = "a"\nprint(name)', 'name = "b\\n"\nx = 1\nprint(name)')).toBe("Edited.");
  const expected = JSON.parse(NOTEBOOK);
  expected.cells[1].source = ['name = "b\\n"\n', "x = 1\n", "print(name)"];
  expect(await write("a.ipynb", "[Cell 1: code]\nplot()")).toMatch(/no longer be valid JSON/);
  expect(text("a.ipynb")).toBe(`${JSON.stringify(expected, null, 1)}\n`);
});

test("writes any name, nothing at all, and through a link to a file that is not there yet", async () => {
  const { write, text, at } = await toolRig();
  symlinkSync("later/target", at("link"));
  for (const name of ["pkg/__init__.py", "app/[...slug]/it's.tsx", ".env.example", "-rf", "link"]) {
    expect([await write(name, ""), text(name)]).toEqual(["Written.", ""]);
  }
  expect(existsSync(at("later/target"))).toBe(true);
  expect(await write("pkg", "x")).toMatch(/is a folder/);
});

test("Delete takes a link and not its target, a folder only when told, and wildcards", async () => {
  const files = { "lib/a": "", "a.log": "", "b.log": "", "keep/c.log": "", "[id]*": "", i: "" };
  const { call, at } = await toolRig({ files });
  symlinkSync("keep", at("link"));
  const remove = (path, more = {}) => call("Delete", { path, ...more });
  expect(await remove("link/", { recursive: true })).toBe("Deleted: link/");
  expect(await remove("lib")).toMatch(/is a folder, so nothing was deleted/);
  expect(await remove("lib", { recursive: true })).toBe("Deleted: lib");
  expect(await remove("*.log")).toBe("Deleted: a.log, b.log");
  expect(await remove("[id]*")).toBe("Deleted: [id]*");
  expect(await remove("gone")).toBe("Error: gone does not exist.");
  expect(await remove("gone", { force: true })).toBe("Deleted: nothing");
  for (const path of [".", "..", ".git", ".*"]) expect(await remove(path, { recursive: true })).toMatch(/^Error/);
  expect([readdirSync(at(".")), readdirSync(at("keep"))]).toEqual([[".git", "i", "keep"], ["c.log"]]);
});
