import { encode } from "iconv-lite";
import { expect, test } from "vitest";
import { toolRig } from "./rig.js";
import { NOTEBOOK, numbered, pdfOf } from "./samples.js";

const TEXTS = {
  "utf-8": ["这个函数用于计算两个数的和".repeat(60), "🙂 é"],
  "utf-16le": ["Größe"],
  "utf-16be": ["Größe"],
  "windows-1252": [
    ...["café", "Größe über", "José Muñoz", "naïve “quoted” — €5", "ação não", "Copyright © 2020", "blåbær på øya"],
    ...["Crème brûlée à la française, déjà prête", "¿Qué pasó? ¡Mañana será!", "Änderung für größere Übungen"],
    "25 °C ± 2 µm × ½",
  ],
  "windows-1250": ["Zażółć gęślą jaźń, to jest przykład", "Příliš žluťoučký kůň úpěl ďábelské ódy"],
  "windows-1251": ["Привет, мир", "Это функция для сложения двух чисел"],
  "koi8-r": ["Это функция для сложения двух чисел"],
  "iso-8859-7": ["Αυτή η συνάρτηση προσθέτει δύο αριθμούς"],
  shift_jis: ["こんにちは", "二つの数を足す関数です。結果を返します"],
  "euc-jp": ["二つの数を足す関数です。結果を返します"],
  gbk: ["这个函数用于计算两个数的和并返回结果"],
  big5: ["這個函數用於計算兩個數的和並返回結果"],
  "euc-kr": ["안녕하세요", "이 함수는 두 수의 합을 계산하여 반환합니다"],
};

test("shows a comment in any common encoding, amid English code", async () => {
  const cases = Object.entries(TEXTS).flatMap(([encoding, texts]) => texts.map((text) => ({ encoding, text })));
  const source = ({ text, encoding }) => encode(`// ${text}\r\nconst the = name; // of the thing\r\n`, encoding);
  const { read } = await toolRig({ files: { ...cases.map(source) } });
  for (const [index, { text, encoding }] of cases.entries()) {
    const [first, second, note] = (await read(`${index}`)).split("\n");
    expect.soft([first, second], encoding).toEqual([`1\t// ${text}`, "2\tconst the = name; // of the thing"]);
    expect(note === undefined).toBe(encoding.startsWith("utf"));
  }
});

test("hides a BOM and line endings, and marks damage without giving up on UTF-8", async () => {
  const files = {
    bom: encode("\ufeff日本\r\n語", "utf-32le"),
    mac: "a\rb\r",
    damaged: Buffer.concat([Buffer.from("é ü ß "), Buffer.of(0xff)]),
    nul: `const separator = "\0"; // as in git's own output\n`,
    empty: "",
  };
  const { read } = await toolRig({ files });
  expect(await Promise.all(Object.keys(files).map((name) => read(name)))).toEqual([
    "1\t日本\n2\t語",
    "1\ta\n2\tb",
    "1\té ü ß \ufffd",
    `1\t${files.nul.trimEnd()}`,
    "The file is empty.",
  ]);
});

test("says what a thing is when it is not text", async () => {
  const png = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
  const { read, bash } = await toolRig({ files: { "a.png": png, zeros: Buffer.alloc(100), "src/": "" } });
  await bash("mkfifo pipe; truncate -s 1G huge; ln -s loop loop");
  expect(await Promise.all(["a.png", "zeros", "src", "pipe", "huge", "no/such", "loop"].map((n) => read(n)))).toEqual([
    "Error: The file is binary data of 16 bytes, not text.",
    "Error: The file is binary data of 100 bytes, not text.",
    "Error: That is a folder. Tree lists it.",
    "Error: That is a pipe or a device, not a file.",
    expect.stringContaining("larger than 64 MiB"),
    "Error: no/such does not exist.",
    expect.stringContaining("too many symbolic links"),
  ]);
});

test("shows the cells of a notebook, and the text of a PDF", async () => {
  const long = "word ".repeat(520).trim();
  const { read } = await toolRig({ files: { "a.ipynb": NOTEBOOK, "a.pdf": pdfOf(long, ""), "bad.pdf": "%PDF-1.4\n" } });
  expect((await read("a.ipynb", { limit: 9 })).replace(/^\d+\t/gm, "").split("\n")).toEqual([
    ...["[Cell 1: code]", "plot()", "[Output, without its image/png]", "<Figure>"],
    ...["[Cell 2: code]", 'name = "a"', "print(name)", "[Output]", "a"],
    "[4 more lines. Read on with offset 10.]",
  ]);
  expect(await read("a.pdf")).toBe(`1\t[Page 1]\n2\t${long}\n3\t[Page 2 has no text.]`);
  expect(await read("bad.pdf")).toMatch(/^Error: The PDF cannot be read/);
});

test("following its notes gives the whole file, in results that fit", async () => {
  const content = `${numbered(900)}${"🙂x".repeat(4000)}\n${numbered(3)}`;
  const { read } = await toolRig({ files: { a: content }, resultCharacters: 3000 });
  let whole = "";
  for (let next = {}; next; ) {
    const page = await read("a", next);
    expect(page.length).toBeLessThanOrEqual(3000);
    const [note, offset, column] = /\n\[.* offset (\d+)(?: and column (\d+))?\.\]$/.exec(page) ?? [""];
    whole += page.replace(note, "").replace(/^\d+\t/gm, "") + (column ? "" : "\n");
    next = offset && { offset, column };
  }
  expect(whole).toBe(content);
  expect(await read("a", { offset: 905 })).toBe("There are no lines at that offset: the file has 904 lines.");
});
