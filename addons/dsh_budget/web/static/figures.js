// Numbers as the command line spells them.
import { language, t } from "./words.js";

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const whole = (count) => Math.round(count).toLocaleString("en");
export const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "–");
export const signed = (show, value) => (value < 0 ? "−" : "+") + show(Math.abs(value));
export const shortId = (session) => session.replace(/^session-/, "").slice(0, 13);
export const projectName = (folder) => folder.split(/[\\/]/).findLast(Boolean) ?? t("(no project)");
export const promptOf = (usage) => usage.input + usage.cache_read + usage.cache_write;
export const symbol = (currency) => ({ USD: "$", CNY: "¥" })[currency];

export function tone(amount) {
  if (!amount) return "";
  return amount > 0 ? "good" : "bad";
}

export function tokens(count) {
  const size = Math.abs(count);
  if (size < 10_000) return whole(count);
  if (size < 999_950) return `${(count / 1e3).toFixed(1)}k`;
  return `${(count / 1e6).toFixed(2)}M`;
}

export function money(amount, currency, usualDigits = 4) {
  if (amount == null) return t("unpriced");
  const size = Math.abs(amount);
  let digits = usualDigits;
  if (size >= 1) digits = 2;
  if (size > 0 && size < 10 ** -usualDigits) digits = 6;
  const figure = size.toFixed(digits);
  return `${amount < 0 && Number(figure) ? "−" : ""}${symbol(currency)}${figure}`;
}

export const stepMoney = (amount, currency) => money(amount, currency, 5);

// An amount that someone typed, or a mark on an axis.
export const exactMoney = (amount, currency) => symbol(currency) + amount.toLocaleString("en", { maximumFractionDigits: 10 });

// Of a group of calls. A ~ marks our estimate, and a last + says that some calls have no price.
export function spent(group) {
  const { cost, estimated_cost: estimated, unpriced_steps: unpriced, currency } = group;
  if (!cost && !estimated && unpriced) return t("unpriced");
  if (!cost && !estimated && group.not_billed_cost) return t("not billed");
  const parts = [money(cost, currency)];
  if (estimated) parts.push(`~${money(estimated, currency)}`);
  return parts.join(" + ") + (unpriced ? "+" : "");
}

export function rowCost(row) {
  if (row.estimated_cost != null) return `~${stepMoney((row.cost ?? 0) + row.estimated_cost, row.currency)}`;
  if (row.cost != null || row.usage || row.estimated_usage || row.status === "ok") return stepMoney(row.cost, row.currency);
  return "–";
}

export function when(time, more = {}) {
  const shown = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (new Date(time).getFullYear() !== new Date().getFullYear()) shown.year = "numeric";
  return new Date(time).toLocaleString(language(), { ...shown, ...more });
}

export const exactlyWhen = (time) => when(time, { second: "2-digit" });
