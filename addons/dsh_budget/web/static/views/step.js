// Why did this step cost that?
import { useApi, withQuery } from "../api.js";
import { exactlyWhen, exactMoney, promptOf, rowCost, shortId, signed, stepMoney, tokens, tone, whole } from "../figures.js";
import { html } from "../html.js";
import { costName, gateName, kindName, PART_COLOURS, partName } from "../names.js";
import { Note, Prose, Section, Split, Waiting } from "../parts.js";
import { moveTo, sessionLink, stepLink } from "../routing.js";
import { Table } from "../table.js";
import { t } from "../words.js";
import { causeName, events } from "./requests.js";
import { Decisions, Seen } from "./seen.js";

export function StepView({ route: { session, row: id, query: { aim, ...query } }, standing }) {
  const answer = useApi(withQuery("explanation", { session, id, from: query.from }));
  const { data } = answer;
  const back = html`<a href=${sessionLink(session, query)}>← ${data?.title || shortId(session)}</a>`;
  if (!data) return html`<div class="spread">${back}</div><${Waiting} answer=${answer} />`;
  const { row } = data;
  // They replace this step in the history, so that Back still leads to the session.
  const move = (label, to) => html`<button disabled=${to == null} onClick=${() => moveTo(stepLink(session, to, query))}>${label}</button>`;
  const tools = row.blocks.filter((note) => note.part === "tools" || !standing.has_token);
  return html`
    <div class="spread">${back}<div class="pager">${move(t("Previous step"), data.previous)}${move(t("Next step"), data.next)}</div></div>
    <${Waiting} answer=${answer} />
    <div class="title">
      <h1>${kindName(row.kind)} ${row.turn}.${row.step}</h1>
      <span class="soft">${[exactlyWhen(row.time), row.model, row.effort].filter(Boolean).join(" · ")}</span>
      <span>${events(data)}</span>
    </div>
    ${row.note && html`<p class="notice"><${Prose} text=${row.note} /></p>`}
    ${data.miss && html`<p class="notice bad">${data.miss}</p>`}
    <div class="pair">
      <${Cost} row=${row} by=${data.cost_by} />
      ${data.growth && html`<${Growth} row=${row} growth=${data.growth} />`}
    </div>
    ${standing.has_token && html`<${Seen} key=${row.id} session=${session} id=${row.id} query=${query} aim=${aim} wasSent=${row.forwarded} />`}
    ${row.counting !== "none" && html`<${Prompt} row=${row} notes=${tools} />`}`;
}

function Cost({ row, by }) {
  const { usage, price, currency, estimated_usage: estimate } = row;
  const lines = [
    usage && { part: "output", count: usage.output, rate: price?.output, cost: by.output },
    usage && { part: "uncached", count: usage.input + usage.cache_write, rate: !usage.cache_write && price?.miss, cost: by.uncached },
    usage && { part: "cached", count: usage.cache_read, rate: price?.hit, cost: by.cached },
    estimate && { part: "estimated", count: promptOf(estimate) + estimate.output, cost: row.estimated_cost },
  ].filter(Boolean);
  const columns = [
    ["", ({ part }) => costName(part), "text"],
    [t("Tokens"), ({ count }) => whole(count)],
    [t("Per million"), ({ rate }) => (rate ? exactMoney(rate, currency) : "–")],
    [t("Cost"), ({ cost }) => stepMoney(price && cost, currency)],
  ];
  const notes = [
    usage?.reasoning > 0 && t("{0} tokens of the output are reasoning.", whole(usage.reasoning)),
    estimate && t("Not reported, so charged as our estimate: {0} in, at the uncached price, and {1} out.", whole(promptOf(estimate)), whole(estimate.output)),
    row.at_list_price && t("{0} is shown at list price, which may not be what you pay.", row.provider),
    !row.forwarded && t("It was not sent, and cost nothing."),
    row.forwarded && !usage && !estimate && whyNoUsage(row),
  ];
  return html`
    <${Section} title=${t("What it cost")} aside=${html`<b>${rowCost(row)}</b>`}>
      ${lines.length > 0 && html`<${Table} columns=${columns} rows=${lines} keyOf=${({ part }) => part} />`}
      ${notes.map((text) => html`<${Note} text=${text} />`)}
    <//>`;
}

function whyNoUsage(row) {
  if (row.cost != null) return t("It is billed by the call.");
  if (row.status === "error") return t("The provider refused it, so it cost nothing.");
  return t("No usage was recorded, so it has no price.");
}

function Growth({ row, growth }) {
  const columns = [
    [t("From"), causeName, "text wrap"],
    [t("Tokens"), (cause) => signed(whole, cause.tokens)],
  ];
  const title = row.forwarded ? t("How the prompt grew") : t("How the prompt would have grown");
  if (growth.is_first) {
    return html`<${Section} title=${title}><${Note} text=${t("No earlier step of this session is known to have reached the model. A fork starts with its parent's history.")} /><//>`;
  }
  return html`
    <${Section} title=${title} aside=${html`<b>${signed(whole, growth.tokens)}</b>`}>
      ${growth.causes.length > 0 && html`<${Table} columns=${columns} rows=${growth.causes} keyOf=${({ part, tools }) => `${part} ${tools}`} list=${row.id} />`}
      <${Note} text=${t("Since the step before. What the model wrote then is sent back to it now, and at every later step.")} />
    <//>`;
}

function Prompt({ row, notes }) {
  const present = Object.entries(PART_COLOURS).filter(([part]) => row.parts[part]);
  const shares = present.map(([part, colour]) => ({ label: partName(part), colour, size: row.parts[part], value: tokens(row.parts[part]) }));
  const counted = row.forwarded
    ? t("{0} tokens received, {1} sent", whole(row.received_tokens), whole(row.sent_tokens))
    : t("{0} tokens received, none sent", whole(row.received_tokens));
  const gates = Object.keys({ ...row.saved, ...row.saved_cost_by_gate });
  const worth = (gate) => html`<span class=${tone(row.saved_cost_by_gate[gate])}>${stepMoney(row.saved_cost_by_gate[gate] ?? 0, row.currency)}</span>`;
  const columns = [
    [t("Gate"), gateName, "text"],
    [t("Tokens saved"), (gate) => whole(row.saved[gate] ?? (gate === "fetchback" ? -row.fetchback_tokens : 0))],
    [t("Saved"), (gate) => (row.saved_cost == null ? "–" : worth(gate))],
  ];
  const isBilled = row.usage || row.estimated_usage;
  return html`
    <${Section} title=${t("The whole prompt")} aside=${html`<span>${counted}</span>`}>
      <${Split} shares=${shares} />
      <${Note} text=${row.counting === "estimated" && t("The count is an estimate: the prompt holds images, or the model has another tokenizer.")} />
      <${Note} text=${row.verified === false && t("Counted and billed prompts differ by over 5%, so any saving is unverified.")} />
      <${Note} text=${row.hidden_tools > 0 && t("Hidden tools: {0}.", row.hidden_tools)} />
      ${isBilled && gates.length > 0 && html`<${Table} columns=${columns} rows=${gates} keyOf=${String} list=${row.id} />`}
      ${notes.length > 0 && html`<${Decisions} notes=${notes} list=${row.id} />`}
    <//>`;
}
