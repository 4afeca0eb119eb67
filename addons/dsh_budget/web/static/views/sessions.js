import { api, card, h, pager, section, table, tag } from "../dom.js";
import { cost, money, percent, sessionLink, shortId, tokens, tone, when, whole } from "../figures.js";
import { t } from "../words.js";

export async function sessionsView({ offset, status }) {
  const [data, spend] = await Promise.all([api(`sessions?offset=${offset}`), api("spend")]);
  if (!data.count) return [emptyState()];
  const { today } = data;
  const rows = data.sessions.flatMap((each) => [each, ...each.subagents.map((child) => ({ ...child, nested: true }))]);
  return [
    h(
      ".cards",
      null,
      card(t("Spent today"), (today.estimated_cost ? "~" : "") + money(today.cost, today.currency), [
        data.day_limit ? t("of {0} a day", money(data.day_limit, today.currency)) : t("no daily limit"),
        today.estimated_cost > 0 && t("; {0} is our estimate", money(today.estimated_cost, today.currency)),
      ]),
      card(t("Tokens today"), tokens(today.tokens), t("input and output")),
      card(t("Sessions"), whole(data.count), t("subagents not counted")),
      card(t("Rules"), status.rules_name, t("for new sessions"), "words"),
    ),
    spend.levers.length > 0 && leversSection(spend),
    section(
      t("Sessions"),
      sessionsTable(rows),
      pager(data, offset, "sessions"),
      h("small", null, t("A session's figures include its subagents. Savings are net of fetch-backs, at what each token would have cost.")),
    ),
  ];
}

function leversSection({ total, levers }) {
  const columns = [
    [t("What to change"), (lever) => [lever.change, h("small", null, ` ${lever.how}`)], "text.wrap"],
    [t("Would save"), (lever) => money(lever.saving, lever.currency)],
    [t("Share"), (lever) => percent(lever.share)],
    [t("Basis"), (lever) => t(lever.basis), "text.wide"],
  ];
  const note = t("At today's prices. They overlap, so do not add them up.");
  return section(t("{0} in the last 30 days", money(total.cost, total.currency)), table(columns, levers), h("small", null, note));
}

export function sessionsTable(rows) {
  const name = (row) => h(row.nested ? ".child" : "", null, h("a", { href: sessionLink(row.session) }, row.title || shortId(row.session)));
  const saved = (row) => h(`span.${tone(row.saved_cost)}`, null, money(row.saved_cost, row.currency), row.unverified_calls > 0 && h("small", null, t("unverified")));
  return table(
    [
      [t("Session"), name, "text"],
      [t("Workspace"), (row) => row.workspace.split(/[\\/]/).pop(), "text.wide.wrap.soft"],
      [t("Rules"), (row) => tag(row.rules), "text.wide"],
      [t("Last used"), (row) => when(row.last), "text.wide.soft"],
      [t("Steps"), (row) => whole(row.steps), "wide"],
      [t("Tokens sent"), (row) => tokens(row.sent_tokens), "wide"],
      [t("Hit rate"), (row) => percent(row.cache_hit_rate)],
      [t("Cost"), cost],
      [t("Tokens saved"), (row) => tokens(row.net_saved_tokens), "wide"],
      [t("Saved"), saved],
    ],
    rows,
  );
}

export function emptyState() {
  return h(
    "section.empty",
    null,
    h("h1", null, t("No calls yet")),
    h("p.soft", null, t("This page fills in as soon as DSH talks through the proxy.")),
    h("p", null, t("Start DSH through it, for one run:")),
    h("pre", null, "dsh-budget run --rules lean -- dsh web"),
    h("p", null, t("Or point DSH at this proxy for good, then restart DSH:")),
    h("pre", null, `dsh-budget connect${location.port === "8787" ? "" : ` --port ${location.port}`}`),
    h("p", null, t("Still nothing? This finds out why:")),
    h("pre", null, "dsh-budget doctor"),
  );
}
