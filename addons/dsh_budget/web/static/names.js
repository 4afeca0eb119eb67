// What the API's codes are called, and their colours. A code that is not listed is shown as it is.
import { t } from "./words.js";

const naming = (names) => (code) => names()[code] ?? code;

// Bottom to top in the chart: what is fixed in blues, the conversation in warm colours, results in green.
export const PART_COLOURS = {
  system: "#2f3f9e",
  tools: "#4d6bfe",
  agents: "#8ea5ff",
  skills: "#62c3f0",
  runtime: "#8b96ab",
  team: "#a5744f",
  user: "#e86a9a",
  assistant: "#f08a4b",
  reasoning: "#a784ee",
  tool_calls: "#f2c14e",
  tool_results: "#35b99a",
  other: "#b9bfcc",
};

export const COST_COLOURS = { cached: "#8ea5ff", uncached: "#4d6bfe", output: "#f08a4b", estimated: "#b9bfcc" };

export const partName = naming(() => ({
  system: t("System prompt"),
  tools: t("Tool table"),
  agents: t("Instructions"),
  skills: t("Skill catalog"),
  runtime: t("Runtime context"),
  team: t("Subagents"),
  user: t("Your messages"),
  assistant: t("Answers"),
  reasoning: t("Reasoning"),
  tool_calls: t("Tool calls"),
  tool_results: t("Tool results"),
  other: t("Other"),
  summary: t("Compaction summary"),
  model: t("Model"),
  effort: t("Effort"),
}));

export const costName = naming(() => ({
  cached: t("Cached input"),
  uncached: t("Uncached input"),
  output: t("Output"),
  estimated: t("Our estimate"),
}));

export const gateName = naming(() => ({
  toolset: t("Hidden tools"),
  tail: t("Long results"),
  dedup: t("Repeats"),
  ranges: t("Repeated lines"),
  injections: t("Repeated instructions"),
  noise: t("Terminal noise"),
  outline: t("Outline"),
  age: t("Old results"),
  readMany: "read_many",
  fetchback: t("Fetched back, or tools loaded"),
}));

export const kindName = naming(() => ({
  step: t("Step"),
  title: t("Title"),
  compaction: t("Compaction"),
  search: t("Web search"),
  other: t("Side call"),
}));

export const limitName = naming(() => ({
  perTurn: t("Tokens per turn"),
  perSession: t("Tokens per session"),
  perSessionCost: t("Money per session"),
  perDayCost: t("Money per day"),
  perMonthCost: t("Money per month"),
  loopSteps: t("Repeats that make a loop"),
  mode: t("At a limit"),
  warnThreshold: t("Warn at"),
  alertThreshold: t("Alert at"),
}));

// The server names a limit by its key, which stays where it is part of a command or of the rules.
export const withLimitNames = (text) => text.replace(/`.*?`|(?<![.\w])(per[A-Z]\w+|loopSteps|\w+Threshold)/g, (all, key) => (key ? limitName(key) : all));

// For an alert whose kind the page has already named.
export const underHeading = (text) => withLimitNames(text.replace(/^(paused: |已暂停：)/, ""));

export const modeName = naming(() => ({
  warn: t("Warn only"),
  deny: t("Stop the request"),
  pause: t("Wait for more room"),
}));

export const alertName = naming(() => ({
  budget: t("Over budget"),
  nearing: t("Use of a limit"),
  deny: t("Denied"),
  pause: t("Paused"),
  resume: t("Wait over"),
  loop: t("Loop"),
  context: t("Context"),
  cache: t("Cache"),
  drift: t("Counting"),
  price: t("Price"),
  tools: t("Tools"),
  rules: t("Rules"),
  mode: t("Rules"),
  marker: t("Marker"),
  store: t("Storage"),
  fault: t("Fault"),
  upstream: t("Upstream"),
  size: t("Size"),
  version: t("Version"),
}));

// Of a row that did not end well.
export function endingName({ status, http_status: code, forwarded }) {
  if (status !== "error") return { aborted: t("Cut short"), denied: t("Denied"), local: t("Answered here") }[status];
  if (!forwarded) return t("Could not be sent");
  if (!code || code < 300) return t("Broken reply");
  const known = { 401: t("Key refused"), 402: t("Out of balance"), 403: t("Not allowed"), 429: t("Rate limited") };
  return `${known[code] ?? (code < 500 ? t("Request refused") : t("Provider failed"))} (${code})`;
}
