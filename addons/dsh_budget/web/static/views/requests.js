// A session's rows, oldest first. What came into the prompt and what the model replied are kept apart.
import { exactlyWhen, rowCost, signed, tokens } from "../figures.js";
import { html, useEffect, useRef } from "../html.js";
import { endingName, gateName, kindName, partName } from "../names.js";
import { Pager, Section, Tag } from "../parts.js";
import { changeQuery } from "../routing.js";
import { isInUse, Table } from "../table.js";
import { t } from "../words.js";

const NAMED_CAUSES = 3;

// The last page grows with new rows. Once it has filled up it moves on to the newest, but never in sight of a reader.
export function Requests({ data: { requests, count, page_size: size }, isPaged, linkOf }) {
  const holder = useRef();
  const moveTo = (start) => changeQuery({ start, paged: start + size < count ? 1 : null });
  useEffect(() => {
    const isBehind = !isPaged && requests.start + requests.listed.length < count;
    const isBelowSight = holder.current.getBoundingClientRect().top > innerHeight;
    if (isBehind && isBelowSight && !isInUse(holder.current)) moveTo(count - size);
  }, [requests]);

  const pager = html`<${Pager} start=${requests.start} shown=${requests.listed.length} count=${count} size=${size} onMove=${moveTo} />`;
  const columns = [
    [t("Step"), ({ row }) => html`<a href=${linkOf(row.id)}>${row.turn}.${row.step}</a>`, "text"],
    [t("Time"), ({ row }) => exactlyWhen(row.time), "text wide soft"],
    [t("Prompt"), ({ row }) => promptSent(row)],
    [t("Grew by"), grewBy, "text wrap"],
    [t("Reply"), ({ row }) => reply(row), "text wrap"],
    [t("Events"), (each) => events(each), "text wrap"],
    [t("Cost"), ({ row }) => rowCost(row)],
  ];
  return html`
    <${Section} title=${t("Requests")} aside=${pager}>
      <div ref=${holder}><${Table} columns=${columns} rows=${requests.listed} keyOf=${({ row }) => row.id} list=${requests.start} /></div>
      ${pager}
    <//>`;
}

export function causeName({ part, tokens: change, tools }) {
  const names = tools.filter(Boolean).join(", ");
  if (part === "tool_results" && names) return t("Result of {0}", names);
  if (part === "tool_results") return t("Earlier results");
  if (part === "tool_calls" && names) return t("The model's call of {0}", names);
  if (part === "reasoning" && change > 0) return t("The model's reasoning");
  if (part === "assistant" && change > 0) return t("The model's answer");
  return partName(part);
}

export function events({ row, miss }) {
  const gates = new Set(row.blocks.filter((note) => note.changed && row.forwarded).map((note) => note.gate));
  const tags = [
    row.status !== "ok" && [endingName(row), row.status === "local" ? "" : "bad"],
    row.kind !== "step" && [kindName(row.kind), ""],
    miss && [t("Cache miss"), "bad"],
    ...[...gates].map((gate) => [gateName(gate), "good"]),
  ];
  return tags.filter(Boolean).map(([text, tone]) => html`<${Tag} tone=${tone}>${text}<//>`);
}

function promptSent(row) {
  if (!row.forwarded) return t("not sent");
  return { exact: tokens(row.sent_tokens), estimated: `~${tokens(row.sent_tokens)}`, none: "?" }[row.counting];
}

function grewBy({ row, growth }) {
  if (!growth?.causes.length || !row.forwarded) return null;
  if (growth.is_first) return html`<span class="soft">${t("First prompt")}</span>`;
  const named = growth.causes.slice(0, NAMED_CAUSES).filter((cause) => Math.abs(cause.tokens) >= Math.abs(growth.tokens) / 20);
  return html`${signed(tokens, growth.tokens)}<small>${named.map((cause) => `${causeName(cause)} ${tokens(cause.tokens)}`).join(" · ")}</small>`;
}

function reply(row) {
  const estimated = row.estimated_usage?.output ?? 0;
  if (!row.usage && !estimated) return null;
  const output = (estimated ? "~" : "") + tokens((row.usage?.output ?? 0) + estimated);
  return html`${output}<small>${row.calls.length > 0 && t("calls {0}", [...new Set(row.calls)].join(", "))}</small>`;
}
