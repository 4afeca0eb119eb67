// Small pieces that several views use.
import { explain, Refusal } from "./api.js";
import { html } from "./html.js";
import { t } from "./words.js";

export const Section = ({ title, aside, children }) => html`
  <section>
    <div class="spread"><h2>${title}</h2>${aside}</div>
    ${children}
  </section>`;

export const Tag = ({ tone = "", children }) => html`<span class="tag ${tone}">${children}</span>`;

export const Card = ({ label, value, tone = "", children }) => html`
  <div class="card"><small>${label}</small><b class=${tone}>${value}</b><small>${children}</small></div>`;

export const Meter = ({ share, children, ...rest }) => html`
  <div class="meter" ...${rest}>
    ${share > 0 && html`<span style=${{ width: `${100 * Math.min(1, share)}%` }} />`}${children}
  </div>`;

export const Key = ({ colour, label, value }) => html`
  <span><span class="swatch" style=${{ background: colour }} />${label}<b>${value}</b></span>`;

// Each share is { colour, label, size, value }.
export const Split = ({ shares }) => html`
  <div class="meter">
    ${shares.map(({ colour, size }) => size > 0 && html`<span style=${{ flex: `${1e6 * size}`, background: colour }} />`)}
  </div>
  <div class="legend">${shares.map((share) => html`<${Key} ...${share} />`)}</div>`;

// What stands between backticks is something to type.
export const Prose = ({ text }) => text.split("`").map((each, at) => (at % 2 ? html`<code>${each}</code>` : each));

export const Note = ({ text }) => text && html`<p class="note"><${Prose} text=${text} /></p>`;

// What a view shows before, or beside, its data. A server that is not answering is reported once, for the whole page.
export function Waiting({ answer: { data, error } }) {
  if (error instanceof Refusal || (error && !data)) {
    return html`<p class="notice bad" role="alert"><${Prose} text=${explain(error)} /></p>`;
  }
  return !data && html`<p class="soft loading">${t("Loading…")}</p>`;
}

export function Pager({ start, shown, count, size, onMove }) {
  if (shown >= count) return null;

  function move(event, to) {
    const section = event.target.closest("section");
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
    onMove(to);
  }

  const button = (label, to, isPossible) => html`<button disabled=${!isPossible} onClick=${(event) => move(event, to)}>${label}</button>`;
  const hasMore = start + shown < count;
  return html`
    <div class="pager">
      <small>${Math.min(count, start + 1)}–${Math.min(count, start + shown)} / ${count}</small>
      ${button(t("First"), 0, start > 0)}
      ${button(t("Previous"), Math.max(0, start - size), start > 0)}
      ${button(t("Next"), start + shown, hasMore)}
      ${button(t("Last"), Math.max(0, count - size), hasMore || !shown)}
    </div>`;
}
