// Which tools should go?
import { useApi } from "../api.js";
import { money, sum, tokens, whole } from "../figures.js";
import { html } from "../html.js";
import { Meter, Note, Prose, Section, Tag, Waiting } from "../parts.js";
import { Table } from "../table.js";
import { t } from "../words.js";
import { NoCallsYet } from "./empty.js";

const OUR_OWN = "dsh-budget";

export function ToolsView({ standing }) {
  const answer = useApi("tools?with_logs");
  const { data } = answer;
  if (!data) return html`<${Waiting} answer=${answer} />`;
  if (!data.tools.length) return html`<${NoCallsYet} status=${standing.status} />`;
  const source = (row) => html`
    ${row.source === "built-in" ? t("Built in") : row.source}
    ${row.tools_hidden === row.tools && html`<${Tag} tone="good">${t("hidden")}<//>`}
    <small>${t("{1} of {0} called, {2} hidden", row.tools, row.tools_called, row.tools_hidden)}</small>`;
  const tool = (row) => html`
    ${row.tool}${row.hidden && html`<${Tag} tone="good">${t("hidden")}<//>`}${isIdle(row) && html`<${Tag} tone="warn">${t("never used")}<//>`}`;
  const skill = (row) => html`${row.skill}${!row.uses && html`<${Tag} tone="warn">${t("never used")}<//>`}`;
  return html`
    <${Waiting} answer=${answer} />
    <${NextSteps} data=${data} />
    <div class="pair">
      <${Section} title=${t("Tools by source")}><${Costs} kind="source" name=${source} rows=${data.sources} /><//>
      <${Section} title=${t("Skills")}>
        ${data.skills.length ? html`<${Costs} kind="skill" name=${skill} rows=${data.skills} />` : html`<p class="soft">${t("No skill catalog was sent.")}</p>`}
      <//>
    </div>
    <${Section} title=${t("Tools, dearest first")}><${Costs} kind="tool" name=${tool} rows=${data.tools} /><//>`;
}

const isIdle = (tool) => !tool.hidden && !tool.calls && tool.source !== OUR_OWN;

function cost({ cost: amount, currency, other_costs: others }) {
  return [money(amount, currency), ...Object.entries(others).map(([name, each]) => money(each, name))].join(" + ");
}

function NextSteps({ data }) {
  const idle = data.tools.filter(isIdle);
  const servers = data.sources.filter((each) => each.source.startsWith("mcp:") && !each.calls && each.tools_hidden < each.tools);
  const skills = data.skills.filter((each) => each.lazy_load);
  const size = (rows) => whole(sum(rows.map((each) => each.tokens)));
  const paid = (rows) => money(rows.some((each) => each.cost != null) ? sum(rows.map((each) => each.cost)) : null, rows[0].currency);
  const names = servers.map((each) => each.source.replace("mcp:", "")).join(", ");
  const steps = [
    servers.length > 0 && t("MCP servers that were never called have cost {0}: {1}. Take them out of DSH, between sessions, or let the proxy hide them.", paid(servers), names),
    idle.length > 0 && data.how_to_hide && `${t("Have the proxy hide unused tools until the model asks for them:")} ${data.how_to_hide}`,
    idle.length > 0 && t("Tools that are sent and never called: {0}, with {1} tokens a step, costing {2} so far. `dsh-budget tools --suggest` writes rules that keep only the essential ones.", idle.length, size(idle), paid(idle)),
    skills.length > 0 && t("Unused skills take {0} tokens a step, costing {1} so far. Put `disable-model-invocation: true` at the top of each one's SKILL.md.", size(skills), paid(skills)),
  ].filter(Boolean);
  return html`
    <${Section} title=${t("What to do next")}>
      ${steps.length ? html`<ol>${steps.map((text) => html`<li><${Prose} text=${text} /></li>`)}</ol>` : html`<p>${t("Nothing: every tool that is sent gets called.")}</p>`}
      <${Note} text=${t("Each tool's definition is sent at every step, mostly at the cached price. Hidden means hidden in the latest session that had it.")} />
      <${Note} text=${data.logs > 0 && t("Of your ten latest sessions, those read from DSH's logs: {0}. Older ones count only if they came through the proxy.", data.logs)} />
    <//>`;
}

function Costs({ kind, name, rows }) {
  const columns = [
    ["", name, "text wrap"],
    ["", (row) => html`<${Meter} share=${row.cost / rows[0].cost} />`, "wide"],
    [t("Cost"), cost],
    [t("Per step"), (row) => tokens(row.tokens)],
    [t("Uses"), (row) => whole(row.calls ?? row.uses)],
  ];
  return html`<${Table} columns=${columns} rows=${rows} keyOf=${(row) => row[kind]} />`;
}
