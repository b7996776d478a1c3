// A model answers a question by running Python in a sandbox, through the Vercel AI SDK.
import { openai } from "@ai-sdk/openai";
import { Sandbox } from "@e2b/code-interpreter";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const sandbox = await Sandbox.create();

const runPython = tool({
  description: "Runs Python as a notebook cell, and returns its output and last value.",
  inputSchema: z.object({ code: z.string() }),
  execute: async (/** @type {{code: string}} */ { code }) => {
    const cell = await sandbox.runCode(code);
    return cell.logs.stdout.join("") + (cell.error?.traceback ?? cell.text ?? "");
  },
});

try {
  const { text } = await generateText({
    model: openai(process.env.MODEL ?? ""),
    tools: { run_python: runPython },
    stopWhen: stepCountIs(10),
    prompt: process.argv[2],
  });
  console.log(text);
} finally {
  await sandbox.kill();
}
