import { legendItem, swatch } from "../chart.js";
import { api, h, table, tag } from "../dom.js";
import { PARTS, money, promptOf, tokens, tone, when, whole } from "../figures.js";
import { t } from "../words.js";

export async function openStep(id) {
  const row = await api(`step?id=${id}`);
  const dialog = document.querySelector("dialog");
  const parts = Object.keys(PARTS).filter((part) => row.parts[part]);
  const gates = Object.keys({ ...row.saved, ...row.saved_cost_by_gate });
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.replaceChildren(
    h(
      "section",
      null,
      h(".spread", null, h("h1", { id: "step-title" }, `${t("Step")} ${row.turn}.${row.step}`), h("button", { onclick: () => dialog.close() }, t("Close"))),
      h("p.soft", null, [when(row.time, true), row.model, t(row.kind), t(row.status)].join(" · ")),
      facts(row),
      h(".meter", null, parts.map((part) => h("span", { style: { flex: row.parts[part], background: PARTS[part][1] } }))),
      h(".legend", null, parts.map((part) => legendItem(swatch(part), t(PARTS[part][0]), tokens(row.parts[part])))),
      gates.length > 0 && savingsTable(row, gates),
      row.blocks.length > 0 && blocksTable(row.blocks),
    ),
  );
  dialog.showModal();
}

function facts(row) {
  const { usage, estimated_usage: estimate, cache_miss: miss, currency } = row;
  const cause = miss && (miss.by === "provider" ? t("Nothing in the prompt changed: the provider dropped its cache.") : t("{0} changed the prompt at: {1}.", t(miss.by), t(PARTS[miss.section]?.[0] ?? miss.section)));
  return [
    row.counting !== "none" && h("p", null, t("Counted: {0} tokens from DSH, {1} sent.", whole(row.received_tokens), whole(row.sent_tokens))),
    usage && h("p", null, t("Billed: {0} in ({1} cached), {2} out, {3}.", whole(promptOf(usage)), whole(usage.cache_read), whole(usage.output), money(row.cost, currency))),
    estimate && h("p", null, t("Not reported, so charged as our estimate: {0} in, at the uncached price, and {1} out; {2}.", whole(promptOf(estimate)), whole(estimate.output), money(row.estimated_cost, currency))),
    row.verified === false && h("p.bad", null, t("Counted and billed prompts differ by over 5%, so these savings are unverified.")),
    miss?.tokens > 0 && h("p.bad", null, cause, " ", t("{0} tokens missed the cache, costing {1} more.", whole(miss.tokens), money(miss.cost, currency))),
    row.hidden_tools > 0 && h("p.soft", null, t("{0} tools are hidden.", row.hidden_tools)),
    row.note && h("p.bad", null, row.note),
  ];
}

function savingsTable(row, gates) {
  const worth = (gate) => h(`span.${tone(row.saved_cost_by_gate[gate])}`, null, row.saved_cost == null ? "–" : money(row.saved_cost_by_gate[gate] ?? 0, row.currency));
  return table(
    [
      [t("Gate"), t, "text"],
      [t("Tokens saved"), (gate) => whole(row.saved[gate] ?? (gate === "fetchback" ? -row.fetchback_tokens : 0))],
      [t("Saved"), worth],
    ],
    gates,
  );
}

function blocksTable(blocks) {
  const verdict = (note) => [tag(note.changed ? t(note.gate) : t("left whole"), note.changed ? "good" : ""), note.reason, note.file && h("small", null, note.file)];
  return table(
    [
      [t("Block"), (note) => [note.tool || t(PARTS[note.part][0]), h("small", null, note.path)], "text.wrap"],
      [t("What happened, and why"), verdict, "text.wrap"],
      [t("tokens"), (note) => whole(note.received_tokens) + (note.changed ? ` → ${whole(note.sent_tokens)}` : "")],
    ],
    blocks,
  );
}
