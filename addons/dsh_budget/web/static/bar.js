// On every view: use against each limit, and whatever is stopping calls.
import { explain, Refusal } from "./api.js";
import { exactlyWhen, exactMoney, money, shortId, tokens } from "./figures.js";
import { html } from "./html.js";
import { LimitForm } from "./limit-form.js";
import { limitName, underHeading } from "./names.js";
import { Meter, Prose, Tag } from "./parts.js";
import { sessionLink } from "./routing.js";
import { t } from "./words.js";

const NEARLY = 0.8;

export function Bar({ standing, session, refresh }) {
  const { status, settings, today } = standing;
  const limits = settings.filter((each) => each.used != null && status.enabled);
  const mode = settings.find((each) => each.key === "mode").value;
  const effects = { warn: t("Limits only warn"), deny: t("Limits stop calls"), pause: t("Limits pause calls") };
  const hasProxy = Boolean(status.upstream) || status.simulated;
  const causes = Object.groupBy(standing.stops, (stop) => [stop.held, ...Object.keys(stop.needs)].join());
  return html`
    <aside id="bar" aria-label=${t("Limits")}>
      <div class="gauges">
        ${limits.map((each) => html`<${Gauge} key=${each.key} setting=${each} session=${session} today=${today} />`)}
        ${!limits.some((each) => each.key === "perDayCost") && status.upstream && html`
          <span>${t("Through the proxy today")} <b>${chargedToday(today)}</b></span>`}
        <span class="state">
          ${!status.enabled && html`<${Tag} tone="bad">${t("Limits are off: the rules say enabled: false")}<//>`}
          ${!hasProxy && html`<${Tag} tone="warn">${t("No proxy is running, so no call is limited")}<//>`}
          ${status.enabled && hasProxy && html`<a href="#budget">${limits.length ? effects[mode] : t("No limit is set")}</a>`}
        </span>
      </div>
      ${Object.entries(causes).map(([cause, stops]) => html`<${Stopped} key=${cause} stops=${stops} settings=${settings} refresh=${refresh} />`)}
    </aside>`;
}

export function Notices({ standing: { status, has_token: hasToken } }) {
  const texts = [
    status.simulated && t("Simulated: made-up sessions, run through the real gates."),
    status.rules_problem && `${t("The rules cannot be loaded, so the last good ones stay in force.")} ${status.rules_problem}`,
    !hasToken && t("This address has no valid token, so titles and text are hidden. `dsh-budget page` opens one that has."),
  ];
  return html`<div id="notices">${texts.map((text) => text && html`<p class="notice"><${Prose} text=${text} /></p>`)}</div>`;
}

// It floats, so that it is in sight at any scroll and moves nothing.
export function Unanswered({ error, heard }) {
  const advice = error instanceof Refusal ? "" : t("If it has stopped, `dsh-budget page` shows the same without it.");
  const text = [explain(error), heard && t("These figures are from {0}.", exactlyWhen(heard)), advice].filter(Boolean).join(" ");
  return html`<p id="unanswered" role="alert"><${Prose} text=${text} /></p>`;
}

function chargedToday({ cost, estimated_cost: estimated, unpriced_calls: unpriced, currency }) {
  if (unpriced && !cost) return t("unpriced");
  return `${estimated ? "~" : ""}${money(cost, currency)}${unpriced ? "+" : ""}`;
}

function Gauge({ setting: { key, value, used, currency }, session, today }) {
  const share = used / value;
  let level = "ok";
  if (share >= NEARLY) level = "warn";
  if (share >= 1) level = "critical";
  let figures = [tokens(used), tokens(value)];
  if (currency) figures = [money(used, currency), exactMoney(value, currency)];
  if (key === "perDayCost") figures[0] = chargedToday(today);
  if (key === "perMonthCost" && today.unpriced_calls) figures[0] += "+";
  const isOfLatest = !session && /^per(Turn|Session)/.test(key);
  return html`
    <div class="gauge">
      <span>${isOfLatest ? t("{0}, latest", limitName(key)) : limitName(key)} <b>${figures.join(" / ")}</b></span>
      <${Meter} share=${share} data-level=${level} role="meter" aria-label=${limitName(key)} aria-valuenow=${Math.min(used, value)} aria-valuemax=${value} />
    </div>`;
}

function Stopped({ stops, settings, refresh }) {
  const [{ held, text, needs, time }] = stops;
  const blocking = settings.filter(({ key }) => key in needs);
  const needed = (key) => Math.max(...stops.map((stop) => stop.needs[key]));
  const proposed = Object.fromEntries(blocking.map(({ key }) => [key, String(withRoom(key, needed(key)))]));
  const isShort = blocking.some(({ key, value }) => value > 0 && value < needed(key));
  const savedText = isShort ? t("Saved, but the step needs more.") : t("Saved.");
  return html`
    <div class="notice stop ${held ? "" : "bad"}">
      <p role="status">
        <b>${held ? t("Calls are paused.") : t("Calls are being denied; the last at {0}.", exactlyWhen(time))}</b>
        ${stops.slice(0, 3).map(({ session }) => html`<a href=${sessionLink(session)}>${shortId(session)}</a>`)}
        <small><${Prose} text=${underHeading(text)} /></small>
      </p>
      ${blocking.length > 0 && html`<${LimitForm} settings=${blocking} proposed=${proposed} action=${t("Give it more room")} savedText=${savedText} refresh=${refresh} />`}
    </div>`;
}

// Half as much again, or the next step would stop too.
function withRoom(key, needed) {
  const amount = Number((1.5 * needed).toPrecision(2));
  return key.endsWith("Cost") ? amount : Math.ceil(amount);
}
