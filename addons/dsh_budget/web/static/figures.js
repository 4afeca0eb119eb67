// Numbers, names and colours, spelt as the command line spells them.
import { language, t } from "./words.js";

export const whole = (count) => Math.round(count).toLocaleString("en");
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const shortId = (session) => session.replace(/^session-/, "").slice(0, 13);
export const sessionLink = (session) => `#session/${encodeURIComponent(session)}`;
export const promptOf = (usage) => usage.input + usage.cache_read + usage.cache_write;
export const tone = (amount) => (amount > 0 ? "good" : amount < 0 ? "bad" : "");

export function tokens(count) {
  const size = Math.abs(count);
  return size < 10_000 ? whole(count) : size < 999_950 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

export function money(amount, currency) {
  if (amount == null) return t("unpriced");
  const size = Math.abs(amount);
  const digits = size >= 10 ? 2 : size >= 0.001 || !size ? 4 : 6;
  return `${amount < 0 ? "−" : ""}${currency === "CNY" ? "¥" : "$"}${size.toFixed(digits)}`;
}

export function cost(record) {
  const others = Object.entries(record.other_costs).map(([currency, amount]) => ` + ${money(amount, currency)}`);
  if (record.estimated_cost) others.push(` + ~${money(record.estimated_cost, record.currency)}`);
  return money(record.cost, record.currency) + others.join("") + (record.unpriced_calls && record.cost != null ? "+" : "");
}

export function when(time, seconds = false) {
  const day = { month: "short", day: "numeric" };
  return new Date(time).toLocaleString(language(), { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...(seconds && { second: "2-digit" }) });
}

// Bottom to top in the chart: what is fixed in blues, the conversation in warm colours, results in green.
export const PARTS = {
  system: ["System prompt", "#2f3f9e"],
  tools: ["Tool table", "#4d6bfe"],
  agents: ["Instructions", "#8ea5ff"],
  skills: ["Skill catalog", "#62c3f0"],
  runtime: ["Runtime context", "#8b96ab"],
  team: ["Subagents", "#a5744f"],
  user: ["Your messages", "#e86a9a"],
  assistant: ["Answers", "#f08a4b"],
  reasoning: ["Reasoning", "#a784ee"],
  tool_calls: ["Tool calls", "#f2c14e"],
  tool_results: ["Tool results", "#35b99a"],
  other: ["Other", "#b9bfcc"],
};

export function rowCost(row) {
  if (row.estimated_cost != null) return `~${money((row.cost ?? 0) + row.estimated_cost, row.currency)}`;
  return row.cost != null || row.usage || row.estimated_usage ? money(row.cost, row.currency) : "–";
}
