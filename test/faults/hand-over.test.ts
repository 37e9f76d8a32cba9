// A second request arrives during a run, and one of the two jobs is killed at each step of the hand-over.
import { expect, test } from "vitest";
import { forcePushes, ownComments } from "../support/delivered.js";
import { say, write } from "../support/model/steps.js";
import { scene } from "../support/scene.js";
import { heldStep } from "../support/threads.js";

const STEPS = ["the second comment", "the wait", "the first job's look", "the record's edit", "the pointer"] as const;
/** A runner that vanishes runs no post step. */
const DEATHS = ["is killed", "vanishes"] as const;

const cases = STEPS.flatMap((step) =>
  (["first", "second"] as const).flatMap((victim) =>
    DEATHS.map((death) => ({ name: `the ${victim} job ${death} at ${step}`, step, victim, death })),
  ),
);
const QUICK = ["the first job vanishes at the first job's look", "the second job is killed at the wait"];

test.for(cases.filter(({ name }) => process.env.FAULTS === "all" || QUICK.includes(name)))(
  "hand-over: $name",
  { timeout: 180_000 },
  async ({ step, victim, death }) => {
    const s = await scene();
    const { github } = s;
    const issue = github.openIssue();
    const dies = (who) => ({ post: !(who === victim && death === "vanishes") });
    const [held, last] = [heldStep(write("a.txt", "a\n")), heldStep(say("Done."))];
    const asAsked = ({ all }) => (all.includes("write b.txt") ? write("b.txt", "b\n") : say("Done."));
    const first = await s.start({
      event: s.mention("@infer write a.txt", issue),
      script: [held.step, asAsked, last.step],
      ...dies("first"),
    });
    await held.reached;

    // The thread seems unchanged until the second job waits, so that the steps come in this order.
    const isLook = ({ method, path, query }) => method === "GET" && path.endsWith("/comments") && !query.page;
    const blind = github.fault({ match: isLook, status: 304, times: "always" });
    github.permissions.set("colleague", "write");
    const request = github.comment(issue, "@infer write b.txt", { author: "colleague" });
    const edited = (text) => (seen) => seen.method === "PATCH" && seen.body.body.includes(text);
    const reaches = {
      "the second comment": (seen) => seen.method === "POST" && seen.body?.body?.includes(`"asked":"${request.id}"`),
      "the wait": edited('"waiting":true'),
      "the first job's look": (seen) => seen.path.endsWith("/colleague/permission") && lookedUp() === 2,
      "the record's edit": edited('"taken"'),
      "the pointer": edited("took this request."),
    };
    const lookedUp = () => github.requestsTo("/colleague/permission").length;
    const second = await s.start({
      event: github.events.issueComment(request),
      script: [write("b.txt", "b\n"), say("Done.")],
      ...dies("second"),
    });
    const struck = github.waitFor(reaches[step]).then(() => ({ first, second })[victim].kill());
    await Promise.race([github.waitFor(reaches["the wait"]), struck]);
    blind.clear();
    // A job that vanished before it waited looks like one at work, so the first does not take its request.
    const unseen = victim === "second" && death === "vanishes" && step === "the second comment";
    if (!unseen) await Promise.race([github.waitFor(reaches["the first job's look"]), first.finished]);
    if (victim === "first" && STEPS.indexOf(step) <= 2) await struck;
    else {
      // By the time that two more looks have begun, that one has been acted on.
      const looks = () => github.requestsTo(isLook).length;
      const before = looks();
      await github.waitFor(() => looks() >= before + 2);
    }
    held.release();
    await struck;
    last.release();
    const runs = await Promise.all([first.finished, second.finished]);

    const doers = runs.filter(({ model }) => model.requests.some(({ all }) => all.includes("write b.txt")));
    const delivered = github.branches().some((branch) => github.file(branch, "b.txt") === "b\n");
    const open = ownComments(s).filter(({ body }) => !body.includes("Success") && !body.includes("took this request."));
    if (victim === "second") expect(delivered, "the first job does it").toBe(!unseen);
    else if (STEPS.indexOf(step) <= 2) expect([delivered, runs[1].outputs.status]).toEqual([true, "success"]);
    // Once the first job has the request, the two share its fate, and its comment says so.
    if (!delivered) expect(open.map(({ body }) => body).join()).toContain(String(request.id));
    if (victim === "second") expect(doers.length).toBeLessThanOrEqual(1);
    if (death === "is killed") expect(ownComments(s).filter(({ body }) => body.includes("I'm cooking"))).toEqual([]);
    expect(github.pulls.length).toBeLessThanOrEqual(1);
    expect(forcePushes(s)).toEqual([]);
  },
);
