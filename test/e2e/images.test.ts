import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startArtifactService } from "../support/artifact-service.js";
import { realCli } from "../support/capabilities.js";
import { embeddedImages } from "../support/embedded-images.js";
import { serveOnLoopback } from "../support/loopback.js";
import { type ModelRequest, PNG_BASE64, startModelServer } from "../support/model/server.js";
import { bash, call, say } from "../support/model/steps.js";
import { scene } from "../support/scene.js";

const PNG = Buffer.from(PNG_BASE64, "base64");

/** An image that a test can recognise in a request. */
const picture = (label: string) => Buffer.concat([PNG, Buffer.from(label)]);
const labelsIn = ({ body }: ModelRequest) =>
  [...body.matchAll(/iVBORw0KGgo[\w+/=]+/g)].map(([data]) => Buffer.from(data, "base64").toString("utf8", PNG.length));
const savedFile = ({ all }: ModelRequest) => /saved as (\S+\.png)/.exec(all)?.[1];

test("the main model gets a private thread's images, and no other host is asked for one", async () => {
  const stage = await scene();
  const { github } = stage;
  const elsewhere = await serveOnLoopback(() => ({ body: picture("elsewhere") }));
  onTestFinished(elsewhere.close);
  const upload = (label: string) => github.attach(picture(label));
  const missing = `${github.url}/user-attachments/assets/00000000-0000-4000-8000-000000000000`;
  const issue = github.openIssue({
    author: "outsider",
    body: [
      `It breaks:\r\n<img width="400" alt="Image" src="${upload("description")}" />`,
      `![](${elsewhere.url}/a.png) ![](${github.url}/redirect) ![](${missing})`,
      `![](${github.attach(Buffer.from("<html>"))}) ![](${github.attach(Buffer.concat([PNG, Buffer.alloc(11e6)]))})`,
      `<!-- ![](${upload("hidden")}) -->`,
      `\`![](${upload("in code")})\``,
    ].join("\r\n\r\n"),
  });
  github.fault({ match: "GET /redirect", status: 302, headers: { location: `${elsewhere.url}/b.png` } });
  github.comment(issue, `![coverage](${github.url}/chart.png) ![shot](${upload("comment")})`, { author: "outsider" });
  const event = stage.mention(`@infer make it look like ![this](${upload("request")})`, issue);
  github.comment(issue, `![](${upload("after the request")})`, { author: "outsider" });
  github.edit(issue, { body: `![](${upload("edited in")})\n\n${issue.body}` });

  const run = await stage.run({
    event,
    script: [(request) => bash(`tail -c 7 ${savedFile(request)}`), say("I see it.")],
  });
  expect(run.outputs.status).toBe("success");
  const [first, second] = run.model.requests;
  expect(labelsIn(first)).toEqual(["request", "description", "comment"]);
  expect(second.toolResults).toEqual(["request"]);
  expect(first.system).not.toContain("user-attachments");
  for (const why of ["not served by GitHub", "answered 404", "not a PNG", "larger than 10 MiB"])
    expect(first.all).toContain(why);
  expect(elsewhere.requests).toEqual([]);
  expect(github.requestsTo("/chart.png")).toEqual([]);
  expect(github.requestsTo(({ kind, headers }) => kind === "web" && headers.authorization)).toEqual([]);
  expect(first.body + run.rawLog).not.toContain("jwt=");
});

test("a review gets the newest ten images of a pull request's reviews and lines, and no image tools", async () => {
  const stage = await scene();
  const { github } = stage;
  const image = (label: string) => `![](${github.attach(picture(label))})`;
  const pull = github.openPull();
  github.comment(pull, [..."abcdefghij"].map(image).join("\n"));
  github.review(pull, { body: image("review") });
  github.reviewComment(pull, { path: "src/greet.js", line: 1, body: image("line") });
  const run = await stage.run({
    event: stage.mention("@infer review", pull),
    script: [say("```json:findings\n[]\n```")],
  });
  const [request] = run.model.requests;
  expect(labelsIn(request)).toEqual(["line", "review", ..."abcdefgh"]);
  expect(request.all).toContain("2 more images");
  expect(request.tools.filter((name) => name.startsWith("Image"))).toEqual([]);
});

test("`vision-model` describes the images to a main model that never gets them", async () => {
  const stage = await scene();
  const { github } = stage;
  const side = (request: ModelRequest) =>
    labelsIn(request)[0] === "refused"
      ? { status: 403 }
      : say(request.all.includes("Which colour?") ? '{"summary": "Teal."}' : "A dialog that says E_SUM.");
  const decode = (request: ModelRequest) => call("ImageDecode", { image: savedFile(request), prompt: "Which colour?" });
  const model = await startModelServer([...(realCli ? [decode] : []), say("It is E_SUM.")], { side });
  onTestFinished(model.close);
  const body = `![](${github.attach(picture("dialog"))}) ![](${github.attach(picture("refused"))})`;
  const run = await stage.run({
    event: stage.mention("@infer what is the error?", github.openIssue({ body })),
    model,
    inputs: {
      model: "deepseek/deepseek-chat",
      "vision-model": "anthropic/claude-haiku-4-5",
      "anthropic-api-key": "vision-key-for-tests",
      "anthropic-api-url": model.urlFor("anthropic"),
    },
  });
  expect(run.outputs.status).toBe("success");
  const turns = model.requests.filter(({ path }) => path.startsWith("/deepseek"));
  expect(turns.flatMap(labelsIn)).toEqual([]);
  expect(turns[0].all).toMatch(/<untrusted>[^<]*A dialog that says E_SUM[^<]*could not be described/);
  expect(turns[0].tools).not.toContain("ImageGeneration");
  if (realCli) expect(turns[1].toolResults[0]).toContain("Teal.");
  expect(Number(run.outputs["total-tokens"])).toBe(model.totals.input + model.totals.output);
});

test.each(["vision-model", "image-model"])("`%s` without its key fails before any spend", async (input) => {
  const stage = await scene();
  const run = await stage.run({ event: stage.mention("@infer fix it"), inputs: { [input]: "xai/grok" } });
  expect(run.outputs.status).toBe("failed");
  expect(stage.github.issueComments.at(-1).body).toContain("`xai-api-key`");
  expect(run.model.requests).toEqual([]);
});

test.skipIf(!realCli)(
  "the image tools call `image-model` through the broker, and the comment shows the result",
  async () => {
    const [stage, service] = [await scene({ files: { "logo.png": PNG } }), await startArtifactService()];
    onTestFinished(service.close);
    const run = await stage.run({
      event: stage.mention("@infer draw a logo"),
      env: service.env,
      inputs: { "image-model": "openai/gpt-image-1" },
      script: [
        call("ImageGeneration", { prompt: "A widget" }),
        call("ImageEdit", { image: "logo.png", prompt: "Make it teal" }),
        call("ImageVariation", { image: "logo.png" }),
        say("Three logos."),
      ],
    });
    const calls = run.model.requests.filter(({ path }) => path.includes("/images/"));
    expect(calls.map(({ path }) => path.split("/").at(-1))).toEqual(["generations", "edits", "edits"]);
    expect(calls[0].json).toMatchObject({ model: "gpt-image-1", prompt: "A widget" });
    for (const { headers } of calls) expect(headers.authorization).toBe(`Bearer ${stage.apiKey}`);
    expect(Number(run.outputs["total-tokens"])).toBe(run.model.totals.input + run.model.totals.output);
    expect(embeddedImages(stage.github, stage.github.issueComments.at(-1).body)).toEqual([PNG, PNG, PNG]);
    expect(stage.github.pulls).toEqual([]);
    expect(existsSync(join(run.workspace, ".infer"))).toBe(false);
  },
);

test.skipIf(!realCli)("an OpenAI key is enough to draw, and a comment-only run pushes no image", async () => {
  const [stage, service] = [await scene(), await startArtifactService()];
  onTestFinished(service.close);
  const run = await stage.run({
    event: stage.mention("@infer draw a logo"),
    env: { ...service.env, INFER_TOOLS_IMAGE_VARIATION_ENABLED: "false" },
    inputs: { "enable-git-operations": false },
    script: [call("ImageGeneration", { prompt: "A widget" }), say("One logo.")],
  });
  const [turn, drawing] = run.model.requests;
  expect(turn.tools.filter((name) => name.startsWith("Image")).sort()).toEqual(["ImageEdit", "ImageGeneration"]);
  expect(drawing.json.model).toBe("gpt-image-2");
  expect([...service.artifacts.values()].flatMap(Object.values)).toEqual([PNG]);
  expect(stage.github.pushes).toEqual([]);
});
