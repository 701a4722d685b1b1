// A plan is a Markdown checklist. The file is the truth: it is read again before each phase, so a person may edit it.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { replaceFile } from "../../base/replace-file.js";
import { cut } from "../../base/text.js";
import { lines } from "../../tools/step-text.js";
import { digest, oneLine } from "../../tools/text.js";
import { folderName } from "../state/layout.js";
import type { Member } from "./member.js";

const OPEN_PHASE = /^([ \t]*(?:[-*+]|\d+[.)])[ \t]+)\[ ?\]([ \t]+(\S.*?))[ \t]*$/m;

const read = (file: string) => (existsSync(file) ? readFileSync(file, "utf8") : "");

/** Has the plan made and its phases carried out, and adds what they found to the opening message. */
export async function followPlan(member: Member): Promise<void> {
  const { run, state, context } = member;
  const { task } = context;
  const { planner, executor } = member.role;
  if (!planner || !executor) return;
  const place = (name: string) =>
    path.join(run.conversation.folder, state.isRoot ? name : `${folderName(state.path)}.${name}`);
  const [plan, findings, progress] = [place("task_plan.md"), place("findings.md"), place("progress.md")];
  const log = (text: string) => appendFileSync(progress, `- ${new Date().toISOString()} ${oneLine(text, 200)}\n`);
  const limit = Math.floor(member.window.tokens / 2);
  const planText = () => lines(cut(read(plan), limit), "\n", cut(read(findings), limit));

  await state.once("plan-written", async () => {
    const earlier = read(findings) && `\nFrom earlier tasks:\n${cut(read(findings), limit)}`;
    const { output, stopped } = await member.ask(state.key("planner"), planner, lines(task, earlier));
    if (stopped) context.stop("no-plan", `The planner gave no plan. ${stopped.message}`);
    const phases = (output as { phases: string[] }).phases.map((title) => `- [ ] ${oneLine(title, 2000)}\n`);
    replaceFile(plan, `# Plan\n\nTask: ${oneLine(task, 500)}\n\n${phases.join("")}`);
    if (!existsSync(findings)) replaceFile(findings, "# Findings\n");
    if (!existsSync(progress)) replaceFile(progress, "# Progress\n\n");
    log(`Planned ${phases.length} phases for: ${task}`);
  });

  const stopLogging = run.listeners.add("tool-end", (event) => {
    if (event.type === "tool-end") log(`${event.tool} (${event.status}): ${event.text.split("\n")[0]}`);
  });
  try {
    for (let open = OPEN_PHASE.exec(read(plan)); open; open = OPEN_PHASE.exec(read(plan))) {
      const title = open[3] as string;
      // A phase that is unticked after it was done, or listed twice, is carried out anew.
      const doneKey = state.key(`done/${digest(title)}`);
      const times = run.journal.entry<number>(run.id, doneKey)?.value ?? 0;
      member.emit({ type: "phase", title, status: "started" });
      log(`Working on: ${title}`);
      const brief = `The whole task:\n${task}\n\n${planText()}\n\nCarry out only this phase, then say what you found: ${title}`;
      const { answer, stopped } = await member.ask(state.key(`phase/${digest(title)}/${times}`), executor, brief);
      if (stopped) context.stop(stopped.code, `The phase "${title}" was not finished. ${stopped.message}`);

      const finding = `\n## ${title}\n\n${answer.trim()}\n`;
      if (!read(findings).includes(finding)) replaceFile(findings, read(findings) + finding);
      replaceFile(plan, ticked(read(plan), title));
      run.journal.record(run.id, doneKey, "value", times + 1);
      log(`Done: ${title}`);
      member.emit({ type: "phase", title, status: "done" });
    }
  } finally {
    stopLogging();
  }
  context.input.push({
    type: "text",
    text: `The plan has been carried out. Give the answer to the task.\n\n${planText()}`,
  });
}

function ticked(plan: string, title: string): string {
  const open = [...plan.matchAll(new RegExp(OPEN_PHASE, "gm"))].find((match) => match[3] === title);
  return open ? `${plan.slice(0, open.index)}${open[1]}[x]${open[2]}${plan.slice(open.index + open[0].length)}` : plan;
}
