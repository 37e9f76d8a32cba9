import { join, relative } from "node:path";
import ts from "typescript";
import { PROJECT, sourcesIn } from "./sources.js";

/** By input, the files that read it from a `Config`, as the type checker sees it. A mere mention does not count. */
export function configReads() {
  const { options } = ts.getParsedCommandLineOfConfigFile(join(PROJECT, "tsconfig.json"), {}, ts.sys as never);
  const paths = sourcesIn("src").map(({ path }) => join(PROJECT, path));
  const program = ts.createProgram(paths, options);
  const checker = program.getTypeChecker();
  const isConfig = (node) => checker.getTypeAtLocation(node).aliasSymbol?.name === "Config";

  function namesReadBy(node) {
    if (ts.isPropertyAccessExpression(node))
      return /config$/.test(node.expression.getText()) && isConfig(node.expression) ? [node.name.text] : [];
    if (ts.isElementAccessExpression(node) && isConfig(node.expression)) {
      const key = checker.getTypeAtLocation(node.argumentExpression);
      return (key.isUnion() ? key.types : [key]).map((one) => one.value);
    }
    if (!ts.isObjectBindingPattern(node) || !isConfig(node)) return [];
    return node.elements.map((element) => (element.propertyName ?? element.name).text);
  }

  const reads = new Map();
  for (const path of paths) {
    (function visit(node) {
      for (const name of namesReadBy(node)) reads.set(name, [...(reads.get(name) ?? []), relative(PROJECT, path)]);
      ts.forEachChild(node, visit);
    })(program.getSourceFile(path));
  }
  return reads;
}
