import { Document, Scalar } from "yaml";
import { INPUTS, PROVIDER_INPUTS, providerInputName } from "../src/config/config.js";
import { INPUT_GROUPS } from "../src/config/inputs.js";
import { OUTPUTS } from "../src/config/outputs.js";
import type { InputDefinition } from "../src/config/parsers.js";
import { PROVIDERS } from "../src/config/providers.js";

const NOTICE = "Generated from src/config by `npm run generate`.";

const mapValues = <T, U>(table: Record<string, T>, change: (value: T, name: string) => U) =>
  Object.fromEntries(Object.entries(table).map(([name, value]) => [name, change(value, name)]));

function declaration({ description, default: fallback }: InputDefinition<unknown>, name: string) {
  const quoted = Object.assign(new Scalar(fallback), { type: Scalar.QUOTE_DOUBLE });
  return { description, ...(name === "model" && { required: true }), ...(fallback && { default: quoted }) };
}

function actionYml(): string {
  const document = new Document({
    name: "Infer Agent",
    description: "Mention @infer on an issue or a pull request, and get a pull request, a review or an answer.",
    branding: { icon: "git-pull-request", color: "purple" },
    inputs: mapValues(INPUTS, declaration),
    outputs: mapValues(OUTPUTS, (description) => ({ description })),
    runs: { using: "node20", main: "dist/index.js", post: "dist/index.js" },
  });
  document.commentBefore = ` ${NOTICE}`;
  return document.toString({ lineWidth: 120 }).replace(/^(inputs|outputs|runs):/gm, "\n$&");
}

const code = (text = "") => text && `\`${text}\``;

function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

function inputsPage(): string {
  const groups = Object.entries(INPUT_GROUPS).flatMap(([title, group]) => [
    `## ${title}`,
    table(
      ["Input", "Default", "Meaning"],
      Object.entries<InputDefinition<unknown>>(group).map(([name, row]) => [
        code(name),
        name === "model" ? "required" : code(row.default),
        row.secret ? `${row.description} Masked in the log.` : row.description,
      ]),
    ),
  ]);
  const providers = Object.entries(PROVIDERS).map(([id, { name }]) => [
    name,
    code(`${id}/…`),
    ...[providerInputName(id, "key"), providerInputName(id, "url")].map(
      (input) => `${code(input)} or ${code(PROVIDER_INPUTS[input]?.variable)}`,
    ),
  ]);
  const sections = [
    `<!-- ${NOTICE} -->`,
    "# Inputs and outputs",
    "Only `model` is required, with its provider's key. An empty input takes its default. Lists take one entry a line " +
      "or commas, and skip blank lines and `#` comments. One message names every input that is not valid.",
    ...groups,
    "## Providers",
    "Each key and base URL is an input, or a variable in the step's `env:`. The input wins. Keys are masked in the " +
      "log. [Models and spending](providers.md) says what each provider needs.",
    table(["Provider", "Models", "Key", "Base URL"], providers),
    "## Outputs",
    table(
      ["Output", "Meaning"],
      Object.entries(OUTPUTS).map(([name, description]) => [code(name), description]),
    ),
  ];
  return `${sections.join("\n\n")}\n`;
}

/** The files that repeat the tables in src/config, by path. */
export const referenceFiles = () => ({ "action.yml": actionYml(), "docs/inputs.md": inputsPage() });
