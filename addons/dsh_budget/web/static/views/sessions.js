import { useApi, withQuery } from "../api.js";
import { money, percent, projectName, promptOf, shortId, spent, tone, when, whole } from "../figures.js";
import { html } from "../html.js";
import { Note, Pager, Section, Tag, Waiting } from "../parts.js";
import { changeQuery, sessionLink } from "../routing.js";
import { Table } from "../table.js";
import { t } from "../words.js";
import { NoCallsYet } from "./empty.js";

export function SessionsView({ route: { query }, standing }) {
  const { words = "", sort = "-last", offset = 0 } = query;
  const answer = useApi(withQuery("listing", { words, sort, offset }));
  const { data } = answer;
  if (data?.count === 0 && !words && !answer.address.includes("words=")) return html`<${NoCallsYet} status=${standing.status} />`;
  const search = html`
    <input
      type="search" value=${words} placeholder=${t("Title, project or id")} aria-label=${t("Search")}
      onInput=${(event) => changeQuery({ words: event.target.value, offset: null })}
    />`;
  return html`
    <${Section} title=${t("Sessions")} aside=${search}>
      <${Waiting} answer=${answer} />
      ${data && html`
        <${Table}
          columns=${columns()} rows=${data.sessions} keyOf=${(each) => each.session} list=${answer.address}
          sort=${sort} onSort=${(order) => changeQuery({ sort: order, offset: null })}
        />
        ${!data.count && html`<p class="soft">${t("No session has those words.")}</p>`}
        <${Pager} start=${Number(offset)} shown=${data.sessions.length} count=${data.count} size=${data.page_size} onMove=${(to) => changeQuery({ offset: to })} />
        <${Note} text=${t("A session's figures include its subagents. A ~ marks our estimate, and a last + says that some steps have no price.")} />`}
    <//>`;
}

export const SessionName = ({ listed }) => html`<a href=${sessionLink(listed.session)}>${listed.title || shortId(listed.session)}</a>`;

export const hitRate = (usage) => percent(usage.cache_read / promptOf(usage));

export const saved = (listed) => (listed.saved_cost ? money(listed.saved_cost, listed.spent.currency) : "–");

function columns() {
  const name = (each) => html`
    <${SessionName} listed=${each} />
    ${each.subagents > 0 && html`<small>${t("Subagents: {0}", each.subagents)}</small>`}`;
  const saving = (each) => html`<span class=${tone(each.saved_cost)}>${saved(each)}</span>${each.unverified && html`<small>${t("unverified")}</small>`}`;
  return [
    [t("Session"), name, "text wrap", "title"],
    [t("Project"), (each) => projectName(each.workspace), "text wrap soft", "project"],
    [t("Rules"), (each) => html`<${Tag}>${each.rules || t("log only")}<//>`, "text wide"],
    [t("Last used"), (each) => when(each.last), "text soft", "last"],
    [t("Steps"), (each) => whole(each.spent.steps), "", "steps"],
    [t("Hit rate"), (each) => hitRate(each.spent.usage), "wide"],
    [t("Cost"), (each) => spent(each.spent), "", "cost"],
    [t("Saved"), saving, "", "saved"],
  ];
}
