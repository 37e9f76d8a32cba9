// Renders comments as GitHub would, side by side, into one picture. Needs cmark-gfm and chromium.
//   npm run picture                    the demo's comment, into docs/comment.png
//   npm run picture -- OUT FILE.md…    any comments
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const COLUMN = 620;
const STYLE = `
body { margin: 12px; display: flex; gap: 12px; align-items: start; color: #1f2328; font: 14px/1.5 "Liberation Sans", sans-serif }
article { flex: 1; min-width: 0; border: 1px solid #d1d9e0; border-radius: 6px; padding: 0 16px; overflow: hidden }
header { margin: 0 -16px; padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0 }
h2 { font-size: 20px; margin: 14px 0; padding-bottom: 6px; border-bottom: 1px solid #d1d9e0 }
a { color: #0969da; text-decoration: none } p, details { margin: 10px 0 } hr { border: 1px solid #d1d9e0 }
code { background: #eff1f3; border-radius: 6px; padding: 2px 5px; font-size: 12px } pre { background: #eff1f3; padding: 8px } pre code { padding: 0 }
ul { padding-left: 24px } li:has(input) { list-style: none; margin-left: -20px }
blockquote { margin: 0; padding: 0 14px; border-left: 4px solid #d1d9e0; color: #59636e }`;

function demoComments(folder: string): string[] {
  execFileSync("npm", ["run", "demo", "--", "--save", folder], { stdio: "ignore" });
  const states = readdirSync(folder).map((name) => join(folder, name));
  const underWay = states.findLast((file) => /\[x\][\s\S]*⏳/.test(readFileSync(file, "utf8")));
  return [underWay, states.at(-1)].filter((file) => file !== undefined);
}

function commentHtml(file: string): string {
  const extensions = ["tasklist", "autolink", "table"].flatMap((name) => ["-e", name]);
  const html = execFileSync("cmark-gfm", ["--unsafe", "--hardbreaks", ...extensions, file], { encoding: "utf8" });
  return `<article><header><b>github-actions</b> commented</header>${html}</article>`;
}

const [out = "docs/comment.png", ...given] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), "picture-"));
const files = given.length > 0 ? given : demoComments(folder);
const page = join(folder, "page.html");
writeFileSync(page, `<!doctype html><meta charset="utf-8"><style>${STYLE}</style>${files.map(commentHtml).join("")}`);
const switches = [
  ...["headless", "disable-gpu", "disable-quic", "no-first-run", "hide-scrollbars", "disable-sync"],
  ...["disable-background-networking", "disable-component-update", `user-data-dir=${join(folder, "profile")}`],
  ...(process.getuid?.() === 0 ? ["no-sandbox"] : []),
  `window-size=${files.length * COLUMN},${given.length > 0 ? 900 : 400}`,
  "force-device-scale-factor=1.5",
  `screenshot=${resolve(out)}`,
];
execFileSync("chromium", [...switches.map((name) => `--${name}`), page], { stdio: "ignore" });
rmSync(folder, { recursive: true });
