// What am I spending, and what would save most?
import { useApi, withQuery } from "../api.js";
import { Chart, MOST_BARS } from "../chart.js";
import { exactMoney, money, percent, projectName, shortId, spent, sum, tone, whole } from "../figures.js";
import { html } from "../html.js";
import { COST_COLOURS, costName, PART_COLOURS } from "../names.js";
import { Card, Meter, Note, Prose, Section, Split, Waiting } from "../parts.js";
import { changeQuery, sessionLink } from "../routing.js";
import { Table } from "../table.js";
import { t } from "../words.js";
import { NoCallsYet } from "./empty.js";

const NOTABLE_RISE = 1.05;
const DAY_MS = 86_400_000;
const LONG_PERIOD_DAYS = 62; // beyond it, the chart starts at the first day with a call

export function SpendView({ route: { query }, standing }) {
  const answer = useApi(withQuery("spend", { since: query.since, until: query.until }));
  const { data } = answer;
  if (data && !data.has_any) return html`${data.problems.map((text) => html`<${Note} text=${text} />`)}<${NoCallsYet} status=${standing.status} />`;
  return html`
    <${Periods} query=${query} data=${data} />
    <${Waiting} answer=${answer} />
    ${data && html`<${Bill} data=${data} list=${answer.address} />`}`;
}

// What a group's total leaves out.
export function Beside({ group }) {
  const show = (amount) => money(amount, group.currency);
  const models = group.unpriced_models.filter(Boolean).join(", ") || "?";
  const unlisted = group.unpriced_steps - group.unrecorded_steps;
  const texts = [
    group.estimated_cost > 0 && t("~{0} is our estimate, for calls whose usage was not reported.", show(group.estimated_cost)),
    unlisted > 0 && t("Steps whose model has no price, which are not in the total: {0} ({1}).", whole(unlisted), models),
    group.unrecorded_steps > 0 && t("Steps with no recorded usage, which are not in the total: {0}.", whole(group.unrecorded_steps)),
    group.not_billed_cost > 0 && t("Not in the total: {0}, at list price, on plans marked as not billed.", show(group.not_billed_cost)),
    ...Object.entries(group.at_list_price).map(([name, cost]) => t("{0} is {1} at list price, which may not be what you pay.", show(cost), name)),
  ];
  return texts.map((text) => html`<${Note} text=${text} />`);
}

export function CostSplit({ group }) {
  const { cost_by: by, reasoning_cost: reasoning } = group;
  const share = (label, colour, size) => ({ label, colour, size, value: `${money(size, group.currency)} · ${percent(size / group.cost)}` });
  const shares = [
    share(t("Reasoning"), PART_COLOURS.reasoning, reasoning),
    share(t("Other output"), COST_COLOURS.output, by.output - reasoning),
    share(costName("cached"), COST_COLOURS.cached, by.cached),
    share(costName("uncached"), COST_COLOURS.uncached, by.uncached),
  ];
  return html`<${Split} shares=${shares} />`;
}

function Periods({ query, data }) {
  const periods = { today: t("Today"), "7d": t("7 days"), "30d": t("30 days"), all: t("All") };
  const current = !query.until && (query.since ?? "30d");
  const day = (name, label, value) => html`<input type="date" name=${name} aria-label=${label} key="${name} ${value}" defaultValue=${value} />`;

  function chooseDays(event) {
    event.preventDefault();
    const { since, until } = event.target.elements;
    changeQuery({ since: since.value || "all", until: until.value });
  }

  return html`
    <div class="spread">
      <div class="choices">
        ${Object.entries(periods).map(([since, label]) => html`<a href="#spend?since=${since}" aria-current=${since === current ? "true" : null}>${label}</a>`)}
      </div>
      <form class="days" onSubmit=${chooseDays}>
        ${day("since", t("First day"), query.since === "all" ? "" : data?.first)}–${day("until", t("Last day"), data?.last)}
        <button>${t("Show")}</button>
      </form>
    </div>`;
}

function Bill({ data, list }) {
  const { total, gates_saved: saved } = data;
  const project = (group) => html`<a href=${withQuery("#sessions", { words: group.key, sort: "-cost" })} title=${group.key}>${projectName(group.key)}</a>`;
  const session = (group) => html`<a href=${sessionLink(group.key)}>${group.title || shortId(group.key)}</a>`;
  return html`
    <div class="cards">
      <${Card} label=${t("Spent")} value=${spent(total)}>${t("Steps: {0}", whole(total.steps))}<//>
      <${Card} label=${t("Spent today")} value=${spent(data.today)}>${t("Steps: {0}", whole(data.today.steps))}<//>
      <${Card} label=${t("The gates saved")} value=${money(saved, total.currency)} tone=${tone(saved)}>
        ${saved ? t("net; {0} of the bill without them", percent(saved / (total.cost + saved))) : t("in sessions through the proxy")}
      <//>
    </div>
    <${Beside} group=${total} />
    ${data.problems.map((text) => html`<${Note} text=${text} />`)}
    ${!data.days.length && html`<p class="soft">${t("No calls in this period.")} <a href="#spend?since=all">${t("Show all the earlier ones")}</a></p>`}
    ${total.cost > 0 && html`
      <${Section} title=${t("Where it went")}><${CostSplit} group=${total} /><//>
      <${Levers} data=${data} list=${list} />
      ${data.first !== data.last && html`<${Days} data=${data} />`}`}
    ${data.days.length > 0 && html`
      <div class="pair">
        <${Section} title=${t("Dearest projects")}><${Dearest} groups=${data.projects} name=${project} list=${list} /><//>
        <${Section} title=${t("Dearest sessions")}><${Dearest} groups=${data.sessions} name=${session} list=${list} /><//>
      </div>`}`;
}

function Days({ data }) {
  const spans = spansOf(data);
  const costs = new Map(data.days.map((day) => [day.key, { ...day.cost_by, estimated: day.estimated_cost }]));
  const series = costSeries((part) => spans.map((days) => sum(days.map((day) => costs.get(day)?.[part] ?? 0))));
  const title = spans[0].length > 1 ? t("In spans of {0} days", spans[0].length) : t("By day");
  const { currency } = data.total;
  return html`
    <${Section} title=${title}>
      <${Chart}
        title=${title} data=${data} labels=${spans.map((days) => days[0])} series=${series}
        show=${(amount) => money(amount, currency)} showTick=${(amount) => exactMoney(amount, currency)}
        linkOf=${(at) => withQuery("#spend", { since: spans[at][0], until: spans[at].at(-1) })}
      />
    <//>`;
}

// The days of each bar: one or, where the chart has too few bars for that, whole weeks.
function spansOf(data) {
  const last = Date.parse(data.last);
  let first = Date.parse(data.first);
  if (last - first > LONG_PERIOD_DAYS * DAY_MS) first = Date.parse(data.days[0].key);
  const days = Array.from({ length: (last - first) / DAY_MS + 1 }, (_, at) => new Date(first + at * DAY_MS).toISOString().slice(0, 10));
  const length = days.length > MOST_BARS ? 7 * Math.ceil(days.length / MOST_BARS / 7) : 1;
  return Object.values(Object.groupBy(days, (_, at) => Math.floor(at / length)));
}

export function costSeries(valuesOf) {
  const series = Object.entries(COST_COLOURS).map(([part, colour]) => ({ label: costName(part), colour, values: valuesOf(part) }));
  return series.filter(({ values }) => values.some(Boolean));
}

function Dearest({ groups, name, list }) {
  const columns = [
    ["", name, "text wrap"],
    ["", (group) => html`<${Meter} share=${group.cost / groups[0].cost} />`, "wide"],
    [t("Steps"), (group) => whole(group.steps)],
    [t("Cost"), spent],
  ];
  return html`<${Table} columns=${columns} rows=${groups} keyOf=${(group) => group.key} list=${list} />`;
}

function Levers({ data: { total, levers, not_replayed: notReplayed }, list }) {
  const bases = {
    exact: t("exact, if the model behaves the same"),
    billed: t("as billed"),
    simulated: t("simulated"),
    estimate: t("an estimate"),
  };
  const change = (lever) => html`
    <details>
      <summary>${lever.change}</summary>
      <p><b>${t("How")}</b> <${Prose} text=${lever.how} /></p>
      <p><b>${t("Test")}</b> <${Prose} text=${lever.test} /></p>
    </details>`;
  const columns = [
    [t("What to change"), change, "text wrap"],
    [t("Would save"), (lever) => (lever.range ?? [lever.saving]).map((each) => money(each, lever.currency)).join(" – ")],
    [t("Share"), (lever) => percent(lever.share)],
    [t("Basis"), (lever) => bases[lever.basis], "text soft"],
  ];
  const [largest] = levers;
  const today = largest && largest.saving / largest.share;
  const opening = [
    today > NOTABLE_RISE * total.cost && t("Prices have risen."),
    t("These calls would cost {0} at today's prices. The changes overlap, so do not add them up.", money(today, total.currency)),
  ];
  return html`
    <${Section} title=${t("What would save most")}>
      <p>${largest ? opening.filter(Boolean).join(" ") : t("No change that we can price would save 1% or more.")}</p>
      ${largest && html`<${Table} columns=${columns} rows=${levers} keyOf=${(lever) => lever.lever} list=${list} />`}
      <${Note} text=${notReplayed > 0 && t("Sessions not yet priced for trimming: {0}. `dsh-budget spend --levers` replays them.", notReplayed)} />
    <//>`;
}
