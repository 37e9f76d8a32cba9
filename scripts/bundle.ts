// Bundles the action with ncc: tsx scripts/bundle.ts [FOLDER]. The same sources give the same bytes on any machine.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const folder = resolve(process.argv[2] ?? join(root, "dist"));
process.chdir(root);

const ncc = createRequire(import.meta.url)("@vercel/ncc");
const { code, assets } = await ncc(join(root, "src/index.ts"), {
  minify: true,
  target: "es2022",
  license: "licenses.txt",
  transpileOnly: true,
  cache: false,
  quiet: true,
});

mkdirSync(folder, { recursive: true });
for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
const files: Record<string, { source: string | Buffer }> = { ...assets, "index.js": { source: code } };
for (const [name, { source }] of Object.entries(files)) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), source);
}
console.log(`Wrote ${Object.keys(files).length} files to ${folder}`);
