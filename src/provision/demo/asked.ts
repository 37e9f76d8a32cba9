import { proseOf } from "../../text/prose.js";
import type { Request } from "../../values/request.js";

/** The word by itself or as `/demo`, and not as part of `demo/app.ts`, `my-demo` or `demographics`. */
const DEMO = /(?<![\w./@-])\/?(?:demos?|demonstrate|demonstration)(?![\w/-]|\.\w)/i;

export const asksForDemo = ({ intent, text }: Pick<Request, "intent" | "text">) =>
  intent === "demo" || (intent === "change" && DEMO.test(proseOf(text)));
