import { useApi } from "../api.js";
import { exactlyWhen, shortId } from "../figures.js";
import { html } from "../html.js";
import { LimitForm } from "../limit-form.js";
import { alertName, modeName, underHeading } from "../names.js";
import { Note, Prose, Section, Tag, Waiting } from "../parts.js";
import { sessionLink } from "../routing.js";
import { Table } from "../table.js";
import { t } from "../words.js";

export function LimitsView({ standing: { settings, status }, refresh }) {
  const isThreshold = ({ key }) => key.endsWith("Threshold");
  const describe = (setting, giveBack) => html`<${Origin} setting=${setting} rulesCurrency=${status.currency} giveBack=${giveBack} />`;
  const shared = { action: t("Save"), describe, refresh };
  return html`
    <div class="pair">
      <${Section} title=${t("Limits")}>
        <${Note} text=${t("0 is no limit; 200k, 2m, $2 and 10CNY work. A change applies to the next request, on every proxy.")} />
        <${LimitForm} ...${shared} settings=${settings.filter((each) => !isThreshold(each))} />
      <//>
      <${Section} title=${t("Context alerts")}>
        <${Note} text=${t("Fractions of the context's room, which ends where DSH compacts.")} />
        <${LimitForm} ...${shared} settings=${settings.filter(isThreshold)} />
      <//>
    </div>
    <${Alerts} />`;
}

function Origin({ setting: { key, source, currency, rules_value: inRules }, rulesCurrency, giveBack }) {
  if (source === "rules") return html`<small>${t("From the rules")}</small>`;
  let written = key === "mode" ? modeName(inRules) : inRules;
  if (currency && inRules) written = `${inRules} ${rulesCurrency}`;
  return html`<small>${t("Set here; the rules say {0}.", written)} <button type="button" class="link" onClick=${giveBack}>${t("Use that")}</button></small>`;
}

function Alerts() {
  const answer = useApi("alerts");
  const toneOf = ({ kind }) => (["deny", "fault", "store"].includes(kind) ? "bad" : "warn");
  const columns = [
    [t("Time"), (alert) => exactlyWhen(alert.time), "text soft"],
    [t("Session"), (alert) => html`<a href=${sessionLink(alert.session)}>${shortId(alert.session)}</a>`, "text"],
    ["", (alert) => html`<${Tag} tone=${toneOf(alert)}>${alertName(alert.kind)}<//><${Prose} text=${underHeading(alert.text)} />`, "text wrap"],
  ];
  return html`
    <${Section} title=${t("Alert history")}>
      <${Waiting} answer=${answer} />
      ${answer.data?.length > 0 && html`<${Table} columns=${columns} rows=${answer.data} keyOf=${(alert) => `${alert.time} ${alert.session} ${alert.text}`} />`}
      ${answer.data?.length === 0 && html`<p class="soft">${t("No alerts.")}</p>`}
    <//>`;
}
