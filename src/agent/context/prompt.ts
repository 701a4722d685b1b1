import { jsonSchemaOf } from "../../models/structured.js";
import type { SessionInfo } from "../../session/types.js";
import { type Skill, skillsPrompt } from "../../tools/skills.js";
import { jsonText, listed, oneLine } from "../../tools/text.js";
import { functionName, parameterNames, type Tool } from "../../tools/tool.js";
import type { AgentOptions, Preset } from "../options.js";

interface Speaker {
  readonly preset: Preset;
  readonly options: AgentOptions;
  readonly skills: readonly Skill[];
}

/** What a role that works in steps is told about them. */
export interface CodeFacts {
  readonly language: SessionInfo["language"];
  readonly packages: readonly string[];
  /** The names of the built-in tools that the model has. */
  readonly builtIn: readonly string[];
  /** The tools that steps may call. */
  readonly callable: readonly Tool[];
}

const EVALUATOR =
  "You judge another agent's answer. Pass it only if it does what the task asks and meets every criterion. " +
  "If it fails, say in the feedback what must change.";

const MAX_PACKAGES = 150;

/** The same in every turn, so that it can be cached. */
export function systemPrompt({ preset, options, skills }: Speaker, code: CodeFacts | undefined): string {
  return [
    ...(code ? codePrompt(code, options.toolCalling !== false) : []),
    preset === "evaluator" && EVALUATOR,
    options.instructions,
    skillsPrompt(skills),
    options.output && `Your answer must be only JSON that fits this schema:\n${jsonText(jsonSchemaOf(options.output))}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function codePrompt(facts: CodeFacts, listsTools: boolean): string[] {
  const { language, packages, callable } = facts;
  const functions = callable.map((tool) => {
    const signature = `${functionName(tool)}(${parameterNames(tool).join(", ")})`;
    return listsTools ? `- ${signature}` : `- ${signature}: ${oneLine(tool.description, 300)}`;
  });
  return [
    `You solve tasks by writing a ${language === "python" ? "Python" : "JavaScript"} program in small steps. ` +
      "Steps share their variables and a workspace, which is the current folder. The state is always that of a fresh " +
      "run of the steps from the top, and a new step that fails changes nothing. To correct or change something, edit the " +
      "step that did it: the steps that depend on it run again by themselves. Print what you need to see.",
    listsTools ? toolsPrompt(facts) : blocksPrompt(facts),
    `Packages beyond the standard library: ${listed(packages, MAX_PACKAGES) || "none"}.`,
    functions.length ? `Steps can call these tools as functions:\n${functions.join("\n")}` : "",
  ];
}

function toolsPrompt({ builtIn }: CodeFacts): string {
  return [
    "Use the tools to run and edit steps.",
    builtIn.includes("peek") && "Use peek for a look that the program does not need.",
    builtIn.includes("shell") && "Use shell for what should happen once, such as git commands and test runs.",
    "When you have the result, reply with no tool call. To show code there, begin the reply with `Answer:`.",
  ]
    .filter(Boolean)
    .join(" ");
}

function blocksPrompt({ language, builtIn }: CodeFacts): string {
  const comment = language === "python" ? "#" : "//";
  return [
    `A fenced ${language} block is run as a new step, and you are shown its output.`,
    `Make its first line \`${comment} step: ID\` to replace that step; with nothing after that line, the step is removed.`,
    builtIn.includes("peek") && `With the first line \`${comment} peek\` it is only a look, and is not kept.`,
    "When you have the result, give your answer in plain words, with no code block.",
    "If the answer must show code, begin the reply with `Answer:`, and none of it is run.",
  ]
    .filter(Boolean)
    .join(" ");
}
