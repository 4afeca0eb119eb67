// What did the model see?
import { useApi, withQuery } from "../api.js";
import { sum, whole } from "../figures.js";
import { html, useEffect } from "../html.js";
import { gateName, partName } from "../names.js";
import { Note, Section, Tag, Waiting } from "../parts.js";
import { stepLink } from "../routing.js";
import { Table } from "../table.js";
import { t } from "../words.js";
import { causeName } from "./requests.js";

const MOST_CHARS = 300_000; // of one text; a browser takes seconds to lay out more
const FOLDED_PARTS = ["system", "agents", "skills", "runtime", "reasoning"];

// `aim` is the key of the block that a pointer led to.
export function Seen({ session, id, query, aim, wasSent }) {
  const answer = useApi(withQuery("text", { session, id, from: query.from }), (data) => data.source === "log");
  const { data } = answer;
  useEffect(() => {
    document.getElementById(aim)?.scrollIntoView({ block: "center" });
  }, [Boolean(data), aim]);
  if (!data) return html`<${Waiting} answer=${answer} />`;
  const answered = new Set(data.blocks.filter((each) => each.part === "tool_results").map((each) => each.call_id));
  const pieces = data.blocks.filter((each) => each.part !== "tool_calls" || !answered.has(each.call_id));
  const linkOf = (target) => stepLink(target.session, target.id, { ...(target.session === session && query), aim: target.key });
  return html`
    ${data.first_difference && html`<${FirstDifference} found=${data.first_difference} />`}
    <${Section} title=${wasSent ? t("What the model saw that was new") : t("What was new in it, and not sent")}>
      <${Note} text=${data.notice} />
      ${pieces.map((piece) => html`<${Piece} piece=${piece} linkOf=${linkOf} />`)}
    <//>
    ${data.reply.length > 0 && html`
      <${Section} title=${t("What it replied")}>${data.reply.map((piece) => html`<${Piece} piece=${piece} />`)}<//>`}`;
}

// For blocks whose text is not shown.
export function Decisions({ notes, list }) {
  const columns = [
    [t("Block"), (note) => html`${note.tool || partName(note.part)}<small>${note.path}</small>`, "text wrap"],
    [t("What happened, and why"), (note) => html`<${Decided} note=${note} />`, "text wrap"],
    [t("Tokens"), sizeOf],
  ];
  const rows = notes.map((note, place) => ({ ...note, place }));
  return html`<${Table} columns=${columns} rows=${rows} keyOf=${(note) => note.place} list=${list} />`;
}

const sizeOf = (note) => whole(note.received_tokens) + (note.changed ? ` → ${whole(note.sent_tokens)}` : "");

const Decided = ({ note }) => html`
  <span class="soft"><${Tag} tone=${note.changed ? "good" : ""}>${note.changed ? gateName(note.gate) : t("left whole")}<//>${note.reason}</span>`;

function nameOf({ part, tool, sent, is_ours: isOurs }) {
  if (part === "tools" && tool) return sent ? t("The tool {0}", tool) : t("The tool {0} is announced", tool);
  return isOurs ? partName(part) : causeName({ part, tokens: 1, tools: [tool] });
}

function Piece({ piece, linkOf }) {
  const { part, call, note, sent, received } = piece;
  const isChanged = note?.changed || (sent !== received && !piece.is_ours);
  const heading = html`
    <b>${nameOf(piece)}</b>
    ${piece.reason && html`<span class="soft">${piece.reason}</span>`}
    ${note && html`<span>${t("{0} tokens", sizeOf(note))}</span><${Decided} note=${note} />`}
    ${piece.is_ours && html`<${Tag} tone="good">${t("Added by dsh-budget")}<//>`}
    ${piece.images > 0 && html`<small>${t("Images: {0}. They, and the words that DSH sends with them, are not shown.", piece.images)}</small>`}
    ${!call && note?.path && html`<small>${note.path}</small>`}`;
  if (!sent && !received && !call) return html`<div class="piece heading">${heading}</div>`;
  return html`
    <details class="piece" id=${note?.key} open=${!FOLDED_PARTS.includes(part) || !(sent?.length > 2000)}>
      <summary class="heading">${heading}</summary>
      ${call && html`<${Text} label=${t("The call")} text=${readable(call)} />`}
      ${isChanged
        ? html`<${Changed} piece=${piece} linkOf=${linkOf} />`
        : html`<${Text} label=${call && t("Its result, sent as received")} text=${part === "tool_calls" ? readable(sent) : sent} />`}
    </details>`;
}

function Changed({ piece: { received, sent, cut, added, targets, note }, linkOf }) {
  const lines = sum(cut.map(([start, end]) => end - start));
  const label = lines ? t("As received. Lines that were cut or shortened are marked: {0}", whole(lines)) : t("As received");
  return html`
    <div class="pair">
      <${Text} label=${label} text=${received} marked=${cut} Mark="del" />
      <${Text} label=${t("As sent")} text=${sent} marked=${added} Mark="ins" />
    </div>
    ${targets.map((target) => html`<p><a href=${linkOf(target)}>${t("It points at a result in step {0}", `${target.turn}.${target.step}`)} →</a></p>`)}
    ${note?.file && html`<p class="note">${t("It points at this file:")} <code>${note.file}</code></p>`}`;
}

// `marked` holds ranges of lines.
function Text({ label, text, marked = [], Mark }) {
  if (text == null) return html`<div class="text-block"><small>${label}</small><p class="soft">${t("We do not hold this text.")}</p></div>`;
  const lines = text.slice(0, MOST_CHARS).split(/(?<=\n)/);
  const edges = [0, ...marked.flat(), lines.length];
  const runs = edges.slice(1).map((end, at) => lines.slice(edges[at], end).join(""));
  return html`
    <div class="text-block">
      <small>${label}</small>
      <pre tabindex="0">${runs.map((run, at) => (at % 2 ? run && html`<${Mark}>${run}<//>` : run))}</pre>
      <${Note} text=${text.length > MOST_CHARS && t("The first {0} of {1} characters are shown.", whole(MOST_CHARS), whole(text.length))} />
    </div>`;
}

// A call's arguments, one a line, with their own line breaks.
function readable(json) {
  const line = ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  try {
    return Object.entries(JSON.parse(json)).map(line).join("\n");
  } catch {
    return json;
  }
}

function FirstDifference({ found: { section, same, before, after } }) {
  const side = (label, Mark, text) => html`
    <div class="text-block"><small>${label}</small><pre tabindex="0">${same}<${Mark}>${text || t("(it ends here)")}<//></pre></div>`;
  return html`
    <${Section} title=${t("The first difference")} aside=${html`<span>${partName(section)}</span>`}>
      <div class="pair">${side(t("At the step before"), "del", before)}${side(t("At this step"), "ins", after)}</div>
    <//>`;
}
