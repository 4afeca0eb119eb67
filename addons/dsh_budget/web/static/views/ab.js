import { api, h, section, table, tag } from "../dom.js";
import { money, percent, tokens, whole } from "../figures.js";
import { t } from "../words.js";

const METRICS = {
  first_step_prompt: ["First-step prompt", tokens],
  tokens_per_step: ["Tokens per step", tokens],
  tokens_per_turn: ["Tokens per turn", tokens],
  cost_per_step: ["Cost per step", money],
  cost_per_turn: ["Cost per turn", money],
  steps_per_turn: ["Steps per turn", (value) => value.toFixed(2)],
  cache_hit_rate: ["Hit rate", percent],
  fetchbacks_per_step: ["Fetch-backs per step", (value) => value.toFixed(3)],
  errors_per_step: ["Errors per step", (value) => value.toFixed(3)],
};

export async function abView({ status }) {
  const ownRules = /[\\/]/.test(status.rules); // `--rules ab` would drop their budget
  const [baseline, ...others] = await api("ab");
  if (!others.length) {
    const how = [h("p.soft", null, t("Split new sessions between the lean and the full toolset:")), h("pre", null, ownRules ? `# ${status.rules}\nextends: ab` : "dsh-budget serve --rules ab")];
    return [h("section.empty", null, h("h1", null, t("Nothing to compare yet")), how)];
  }
  const note = "Means over root sessions, with 95% intervals. A verdict needs 5 sessions in each arm and allows for the number of comparisons. Only arms split by one ab rule were assigned at random.";
  return [...others.map((arm) => comparison(baseline, arm)), h("small", null, t(note))];
}

function comparison(baseline, arm) {
  const mean = (side) => (name) => {
    const { mean: value, interval } = side.metrics[name];
    const show = (number) => METRICS[name][1](number, side.currency);
    return value == null ? "–" : [show(value), interval && h("span.soft.wide", null, ` ± ${show(interval[1] - value)}`)];
  };
  const heading = (side) => `${side.arm} (${side.sessions})`;
  const paired = ({ arm: name, paired: each, currency }) =>
    h("small", null, t("{0}, on the same requests: {1} tokens received, {2} sent, net saving {3}.", name, whole(each.received_tokens), whole(each.sent_tokens), money(each.saved_cost, currency)));
  return section(
    t("{0} against {1}", arm.arm, baseline.arm),
    table(
      [
        ["", (name) => t(METRICS[name][0]), "text.wrap"],
        [heading(baseline), mean(baseline)],
        [heading(arm), mean(arm)],
        [t("Difference, from −100% to +100%"), (name) => range(arm.metrics[name], baseline.metrics[name].mean, name), "wide"],
        [t("Verdict"), (name) => tag(t(arm.metrics[name].verdict), verdictTone(arm.metrics[name], name))],
      ],
      Object.keys(METRICS),
    ),
    h("", null, [baseline, arm].map((side) => h("p", null, paired(side)))),
  );
}

function verdictTone({ verdict }, name) {
  if (verdict !== "lower" && verdict !== "higher") return "";
  return (verdict === "higher") === (name === "cache_hit_rate") ? "good" : "bad";
}

function range(metric, base, name) {
  if (!metric.difference_interval || !base) return "";
  const [low, high] = metric.difference_interval.map((edge) => 50 + 50 * Math.max(-1, Math.min(1, edge / base)));
  const title = metric.difference_interval.map((edge) => percent(edge / base)).join(" … ");
  return h(`.range.${verdictTone(metric, name) || "soft"}`, { title }, h("i"), h("span", { style: { left: `${low}%`, width: `${high - low}%` } }));
}
