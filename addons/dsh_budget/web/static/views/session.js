import { compositionChart } from "../chart.js";
import { api, card, h, pager, section, table, tag } from "../dom.js";
import { cost, money, percent, promptOf, rowCost, sessionLink, shortId, tokens, tone, when, whole } from "../figures.js";
import { t } from "../words.js";
import { sessionsTable } from "./sessions.js";
import { openStep } from "./step.js";

const CRITICAL = 0.95;
const ADVICE = {
  ok: "There is room. DSH compacts the history when this bar is full.",
  warn: "Finish the current task, then run /compact or start a new session.",
  alert: "Compaction is close. Run /compact now, at a moment that you choose.",
  critical: "DSH is about to prune results and compact. Save what matters to a file, then start a new session.",
};

export async function sessionView({ id, offset }) {
  const data = await api(`session?id=${id}&offset=${offset}`);
  const { usage, currency } = data;
  const savedShare = percent(data.net_saved_tokens / (data.received_tokens || 1));
  return [
    h(
      ".title",
      null,
      h("h1", null, data.session),
      h("span.soft", null, [data.workspace, when(data.last)].filter(Boolean).join(" · ")),
      tag(data.rules),
      data.parent_session && h("a", { href: sessionLink(data.parent_session) }, t("subagent of {0}", shortId(data.parent_session))),
    ),
    h(
      ".cards",
      null,
      card(t("Cost"), cost(data), t("{0} steps, {1} turns", whole(data.steps), whole(data.turns))),
      card(t("Saved"), money(data.saved_cost, currency), data.unverified_calls ? t("unverified") : t("{0} of tokens", savedShare), tone(data.saved_cost)),
      card(t("Input"), tokens(usage.input + usage.cache_write), t("not cached")),
      card(t("Cache hits"), tokens(usage.cache_read), t("tokens")),
      card(t("Hit rate"), percent(data.cache_hit_rate), t("misses: {0}", data.cache_misses)),
      card(t("Output"), tokens(usage.output), t("tokens")),
      card(t("Model"), data.model, "", "words"),
    ),
    data.chart.ids.length > 0 && section(t("Prompt by step"), compositionChart(data.chart, openStep)),
    data.context && roomSection(data.context),
    data.subagents.length > 0 && section(t("Subagents"), sessionsTable(data.subagents)),
    section(t("Requests"), requestsTable(data.rows), pager(data, offset, `session/${id}`)),
  ];
}

function roomSection({ received_tokens: used, room, level, warn, alert }) {
  const name = !level ? "ok" : level === CRITICAL ? "critical" : level === alert ? "alert" : "warn";
  const marks = [warn, alert, CRITICAL].map((share) => h("i", { style: { left: `${100 * share}%` } }));
  const meter = { role: "meter", "aria-label": t("Context room"), "aria-valuenow": Math.min(used, room), "aria-valuemax": room, "data-level": name };
  return h(
    "section",
    null,
    h(".spread", null, h("h2", null, t("Context room")), h("span", null, t("{0} of {1} tokens", whole(used), whole(room)), ` · ${percent(used / room)}`)),
    h(".meter", meter, h("span", { style: { width: `${Math.min(100, (100 * used) / room)}%` } }), marks),
    h(name === "ok" ? "small" : "p", null, t(ADVICE[name])),
  );
}

function requestsTable(rows) {
  const events = (row) => [
    row.status !== "ok" && tag(t(row.status), row.status === "local" ? "" : "bad"),
    row.kind !== "step" && tag(t(row.kind)),
    row.cache_miss?.tokens > 0 && tag(t("Cache miss"), "bad"),
    [...new Set(row.blocks.filter((note) => note.changed).map((note) => note.gate))].map((gate) => tag(t(gate), "good")),
  ];
  const saved = (row) => Object.values(row.saved).reduce((sum, each) => sum + each, 0);
  return table(
    [
      [t("Step"), (row) => h("button.link", { "data-key": `row-${row.id}`, onclick: () => openStep(row.id) }, `${row.turn}.${row.step}`), "text"],
      [t("Time"), (row) => when(row.time, true), "text.wide.soft"],
      [t("Calls"), (row) => [...new Set(row.calls)].join(", "), "text.wide.wrap"],
      [t("Events"), events, "text.wrap"],
      [t("Tokens sent"), (row) => (row.counting === "none" ? "?" : (row.counting === "estimated" ? "~" : "") + tokens(row.sent_tokens))],
      [t("Tokens saved"), (row) => (["ok", "aborted"].includes(row.status) ? tokens(saved(row)) : "–"), "wide"],
      [t("Hit rate"), (row) => percent(row.usage && promptOf(row.usage) ? row.usage.cache_read / promptOf(row.usage) : null), "wide"],
      [t("Output"), (row) => (row.usage ? tokens(row.usage.output) : "–"), "wide"],
      [t("Cost"), rowCost],
    ],
    rows,
  );
}
