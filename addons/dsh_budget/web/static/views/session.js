import { useApi, withQuery } from "../api.js";
import { Chart } from "../chart.js";
import { exactMoney, percent, shortId, spent, stepMoney, tokens, tone, when, whole } from "../figures.js";
import { html, useEffect } from "../html.js";
import { PART_COLOURS, partName } from "../names.js";
import { Card, Meter, Note, Section, Tag, Waiting } from "../parts.js";
import { changeQuery, sessionLink, stepLink } from "../routing.js";
import { Table } from "../table.js";
import { t } from "../words.js";
import { Requests } from "./requests.js";
import { hitRate, saved, SessionName } from "./sessions.js";
import { Beside, costSeries, CostSplit } from "./spend.js";

const CRITICAL = 0.95;

export function SessionView({ route: { session, query } }) {
  const address = withQuery("session", { ...query, id: session });
  const answer = useApi(address);
  const { data } = answer;
  // The list opens on the latest requests, and its start is then fixed, so that new ones only add to its end.
  useEffect(() => {
    if (data && answer.address === address && query.start == null) changeQuery({ start: data.requests.start });
  }, [data, address]);
  if (!data) return html`<${Waiting} answer=${answer} />`;
  const linkOf = (id) => stepLink(data.session, id, { ...query, start: data.requests.start });
  const own = data.members.find((each) => each.session === data.session);
  return html`
    <${Title} listed=${data.whole} newest=${data.rows[0] && linkOf(data.rows[0].id)} />
    <${Waiting} answer=${answer} />
    <${Totals} data=${data} own=${own} />
    <${Beside} group=${data.whole.spent} />
    <${Source} data=${data} own=${own} />
    <${Note} text=${data.currency !== data.whole.spent.currency && t("Its steps are in {0}, as they were priced then. The totals are priced again in {1}.", data.currency, data.whole.spent.currency)} />
    ${data.whole.spent.cost > 0 && html`<${Section} title=${t("Where it went")}><${CostSplit} group=${data.whole.spent} /><//>`}
    ${data.chart.ids.length > 0 && html`<${Charts} data=${data} linkOf=${(at) => linkOf(data.chart.ids[at])} />`}
    ${data.context && html`<${Room} context=${data.context} />`}
    ${data.whole.subagents > 0 && html`<${Members} members=${data.members} />`}
    ${data.count > 0 && html`<${Requests} data=${data} isPaged=${Boolean(query.paged)} linkOf=${linkOf} />`}`;
}

const Title = ({ listed, newest }) => html`
  <div class="title">
    <h1>${listed.title || listed.session}</h1>
    <span class="soft">${[listed.title && shortId(listed.session), listed.workspace, when(listed.last)].filter(Boolean).join(" · ")}</span>
    <${Tag}>${listed.rules || t("log only")}<//>
    ${listed.parent && html`<a href=${sessionLink(listed.parent)}>${t("Started by {0}", shortId(listed.parent))}</a>`}
    ${newest && html`<a class="last" href=${newest}>${t("Newest step")} →</a>`}
  </div>`;

function Totals({ data, own }) {
  const { whole: all } = data;
  const { usage, steps } = all.spent;
  return html`
    <div class="cards">
      <${Card} label=${t("Cost")} value=${spent(all.spent)}>
        ${own && all.subagents > 0 && t("{0} without its subagents", spent(own.spent))}
      <//>
      <${Card} label=${t("Saved")} value=${saved(all)} tone=${tone(all.saved_cost)}>${all.unverified ? t("unverified") : t("by the gates, net")}<//>
      <${Card} label=${t("Steps")} value=${whole(steps)}>${data.model}<//>
      <${Card} label=${t("Output")} value=${tokens(usage.output)}>${t("tokens")}<//>
      <${Card} label=${t("Uncached input")} value=${tokens(usage.input + usage.cache_write)}>${t("tokens")}<//>
      <${Card} label=${t("Cached input")} value=${tokens(usage.cache_read)}>${t("Hit rate {0}", hitRate(usage))}<//>
    </div>`;
}

function Source({ data, own }) {
  const note = (text, link, query) => html`<p class="note">${text} ${link && html`<a href=${sessionLink(data.session, query)}>${link}</a>`}</p>`;
  if (!own) return note(t("We hold no call of this session itself, only of the subagents that it started."));
  if (!own.rules) return note(t("This session did not come through the proxy. Its steps are rebuilt from DSH's log."));
  if (data.from_log) return note(t("These steps are rebuilt from DSH's log, as they were before any gate."), t("Show the proxy's rows"), {});
  if (own.spent.steps <= data.steps) return null;
  const missing = t("Steps that went round the proxy: {0}. They are in the totals, but not below.", whole(own.spent.steps - data.steps));
  return note(missing, t("Show every step, from DSH's log"), { from: "log" });
}

function Charts({ data: { chart, currency }, linkOf }) {
  const shared = { data: chart, labels: chart.labels, linkOf, marks: { label: t("Cache miss"), places: chart.misses } };
  const costs = costSeries((part) => chart.costs[part]);
  const present = Object.entries(PART_COLOURS).filter(([part]) => chart.parts[part].some(Boolean));
  const parts = present.map(([part, colour]) => ({ label: partName(part), colour, values: chart.parts[part] }));
  const hint = html`<small>${t("Choose a bar to open its step.")}</small>`;
  return html`
    ${costs.length > 0 && html`
      <${Section} title=${t("Cost by step")} aside=${hint}>
        <${Chart}
          ...${shared} title=${t("Cost by step")} series=${costs}
          show=${(amount) => stepMoney(amount, currency)} showTick=${(amount) => exactMoney(amount, currency)}
        />
      <//>`}
    <${Section} title=${t("Prompt by step")} aside=${hint}>
      <${Chart}
        ...${shared} title=${t("Prompt by step")} series=${parts} show=${tokens}
        showTick=${(count) => count.toLocaleString("en", { notation: "compact" }).replace("K", "k")}
        line=${{ label: t("Without the gates"), values: chart.received }}
      />
    <//>`;
}

function Room({ context: { received_tokens: used, room, level, warn, alert } }) {
  const name = { [warn]: "warn", [alert]: "alert", [CRITICAL]: "critical" }[level] ?? "ok";
  const advice = {
    ok: t("There is room. DSH compacts the history when this bar is full."),
    warn: t("Finish the current task, then run /compact or start a new session."),
    alert: t("Compaction is close. Run /compact now, at a moment that you choose."),
    critical: t("DSH is about to prune results and compact. Save what matters to a file, then start a new session."),
  };
  const figures = html`<span>${t("{0} of {1} tokens", whole(used), whole(room))} · ${percent(used / room)}</span>`;
  return html`
    <${Section} title=${t("Context room")} aside=${figures}>
      <${Meter} share=${used / room} data-level=${name} role="meter" aria-label=${t("Context room")} aria-valuenow=${Math.min(used, room)} aria-valuemax=${room}>
        ${[warn, alert, CRITICAL].map((share) => html`<i style=${{ left: `${100 * share}%` }} />`)}
      <//>
      <p class=${name === "ok" ? "note" : ""}>${advice[name]}</p>
    <//>`;
}

function Members({ members }) {
  const depths = new Map();
  for (const each of members) depths.set(each.session, (depths.get(each.parent) ?? -1) + 1);
  const depth = (each) => depths.get(each.session);
  const name = (each) => html`
    <div class=${depth(each) ? "child" : ""} style=${{ marginLeft: `${Math.min(depth(each), 6) * 1.4}em` }}>
      <${SessionName} listed=${each} /> <span class="soft">${each.title && shortId(each.session)}</span>
    </div>`;
  const columns = [
    [t("Session"), name, "text wrap"],
    [t("Last used"), (each) => when(each.last), "text soft"],
    [t("Steps"), (each) => whole(each.spent.steps)],
    [t("Its own cost"), (each) => spent(each.spent)],
  ];
  return html`<${Section} title=${t("Subagents")}><${Table} columns=${columns} rows=${members} keyOf=${(each) => each.session} /><//>`;
}
