import { api, h, section, table, tag } from "../dom.js";
import { sessionLink, shortId, when } from "../figures.js";
import { t } from "../words.js";

const LABELS = {
  perTurn: "Tokens per turn",
  perSession: "Tokens per session",
  perSessionCost: "Money per session ({0})",
  perDayCost: "Money per day ({0})",
  perMonthCost: "Money per month ({0})",
  loopSteps: "Repeats that make a loop",
  mode: "At a limit",
  warnThreshold: "Warn at",
  alertThreshold: "Alert at",
};

export async function budgetView({ refresh }) {
  const [budget, alerts] = await Promise.all([api("budget"), api("alerts")]);
  const form = (endpoint, wanted, hint) => settingsForm(endpoint, budget.settings.filter(({ key }) => wanted(key)), budget.currency, hint, refresh);
  return [
    h(
      ".pair",
      null,
      section(t("Budgets"), form("budget", (key) => !key.endsWith("Threshold"), "0 is no limit; 200k and 2m work. A change applies to the next request.")),
      section(t("Context alerts"), form("overflow", (key) => key.endsWith("Threshold"), "Fractions of the context's room, which ends where DSH compacts.")),
    ),
    section(t("Alert history"), alerts.length ? alertsTable(alerts) : h("p.soft", null, t("No alerts."))),
  ];
}

function settingsForm(endpoint, settings, currency, hint, refresh) {
  const outcome = h("span.bad", { role: "alert" });
  const post = async (changes) => {
    try {
      await api(endpoint, changes);
      await refresh();
      document.querySelector(`#${endpoint} [role=alert]`)?.replaceChildren(h("span.good", null, t("Saved.")));
    } catch (error) {
      outcome.replaceChildren(error.message);
    }
  };
  const submit = (event) => {
    event.preventDefault();
    // Only what was changed, so that the other keys go on following the rules file.
    const changed = settings.filter(({ key, value }) => form.elements[key].value !== String(value));
    post(Object.fromEntries(changed.map(({ key, currency }) => [key, inCurrency(form.elements[key].value, currency)])));
  };
  const form = h(
    "form",
    { id: endpoint, onsubmit: submit, oninput: () => (form.dataset.edited = "") },
    h("small", null, t(hint)),
    h(".fields", null, settings.map((setting) => field(setting, currency, post))),
    h(".actions", null, h("button.primary", { "data-key": `save-${endpoint}` }, t("Save")), outcome),
  );
  return form;
}

// A bare number means the currency on the field's label.
const inCurrency = (typed, currency) => (currency && /^[\d.,]+$/.test(typed.trim()) ? `${typed} ${currency}` : typed);

function field({ key, value, source, currency, rules_value: inRules }, rulesCurrency, post) {
  const written = currency && inRules ? `${inRules} ${rulesCurrency}` : inRules;
  const option = (mode, label) => h("option", { value: mode, selected: mode === value }, t(label));
  const named = { name: key, "data-key": key };
  const control = key === "mode" ? h("select", named, option("warn", "Warn only"), option("deny", "Stop the request"), option("pause", "Wait for more room")) : h("input", { ...named, value, autocomplete: "off" });
  const reset = h("button.link", { type: "button", onclick: () => post({ [key]: null }) }, t("Use that"));
  const origin = source === "rules" ? t("From the rules") : [t("Set here; the rules say {0}. ", written), reset];
  return h(".field", null, h("label", null, t(LABELS[key], currency), control), h("small", null, origin));
}

function alertsTable(alerts) {
  return table(
    [
      [t("Time"), (alert) => when(alert.time), "text.soft.wrap"],
      [t("Session"), (alert) => h("a", { href: sessionLink(alert.session) }, shortId(alert.session)), "text.wide"],
      [t("Alert"), (alert) => [tag(t(`${alert.kind} alert`), ["deny", "fault", "store"].includes(alert.kind) ? "bad" : "warn"), alert.text], "text.wrap"],
    ],
    alerts,
  );
}
