// Which arm is better?
import { useApi } from "../api.js";
import { money, percent, signed, stepMoney, sum, tokens, when, whole } from "../figures.js";
import { html } from "../html.js";
import { Note, Section, Tag, Waiting } from "../parts.js";
import { Table } from "../table.js";
import { t } from "../words.js";

const fixed = (digits) => (value) => value.toFixed(digits);
const points = (share) => t("{0} pt", (100 * share).toFixed(1));

export function ArmsView({ standing: { status } }) {
  const trials = useApi("trials");
  const split = useApi("ab");
  if (!trials.data || !split.data) return html`<${Waiting} answer=${trials.data ? split : trials} />`;
  const [baseline, ...others] = split.data;
  return html`
    <h1>${t("Trials")}</h1>
    <${Waiting} answer=${trials} />
    ${trials.data.length ? trials.data.map((each) => html`<${Trial} key=${each.trial} trial=${each} />`) : html`<${NoTrial} />`}
    <h1>${t("A/B on everyday sessions")}</h1>
    <${Waiting} answer=${split} />
    ${others.length ? others.map((arm) => html`<${Split} key=${arm.arm} baseline=${baseline} arm=${arm} />`) : html`<${NoSplit} rules=${status.rules} />`}`;
}

const NoTrial = () => html`
  <${Section} title=${t("No trial yet")}>
    <p>${t("A trial runs your own tasks under each arm, and checks whether the work got done. In a git repository:")}</p>
    <pre>${'dsh-budget trial --init --check "pytest -q"\ndsh-budget trial tasks.yml --max-cost 2'}</pre>
    <${Note} text=${t("Or begin with three toy tasks: `dsh-budget trial --example`.")} />
  <//>`;

function NoSplit({ rules }) {
  const isOwnFile = /[\\/]/.test(rules); // `--rules ab` would drop its budget
  return html`
    <${Section} title=${t("Nothing to compare yet")}>
      <p>${t("Split new sessions between the lean and the full toolset. A verdict needs five in each.")}</p>
      <pre>${isOwnFile ? `# ${rules}\nextends: ab` : "dsh-budget run --rules ab -- dsh web"}</pre>
    <//>`;
}

function difference(show, value, interval) {
  if (value == null) return "–";
  const ends = interval?.map((end) => signed(show, end));
  return html`${signed(show, value)}<small>${ends ? t("{0} to {1}", ...ends) : t("no interval yet")}</small>`;
}

function Trial({ trial: { file, time, arms, planned_runs: planned } }) {
  const finished = sum(arms.map((arm) => arm.runs));
  const columns = [
    [t("Arm"), (arm) => arm.arm, "text wrap"],
    [t("Passed"), (arm) => `${arm.passed} / ${arm.runs}`],
    [t("Lost"), (arm) => arm.lost],
    [t("Cost per pass, at one price"), (arm) => (arm.passed ? money(arm.level_cost_per_pass, arm.currency) : "–")],
    [t("Billed"), (arm) => money(arm.cost, arm.currency) + (arm.estimated_cost ? ` + ~${money(arm.estimated_cost, arm.currency)}` : "")],
    [t("Steps"), (arm) => whole(arm.steps)],
  ];
  const aside = html`<span class="soft">${when(time)} ${finished < planned && html`<${Tag} tone="warn">${t("{0} of {1} runs finished", finished, planned)}<//>`}</span>`;
  return html`
    <${Section} title=${file} aside=${aside}>
      ${arms.slice(1).map((arm) => html`<p class="verdict">${arm.verdict}</p>`)}
      <${Table} columns=${columns} rows=${arms} keyOf=${(arm) => arm.arm} />
      ${arms.map((arm) => arm.paired_tasks > 0 && html`<${Paired} arm=${arm} />`)}
      <${Note} text=${t("Costs are compared at one peak price and from a cold cache. A lost run was stopped by a limit, the network or the provider.")} />
    <//>`;
}

function Paired({ arm }) {
  const metrics = {
    pass_rate: [t("Pass rate"), percent, points],
    level_cost: [t("Cost"), (amount) => stepMoney(amount, arm.currency)],
    steps: [t("Steps"), fixed(1)],
    output: [t("Output"), tokens],
    fetchbacks: [t("Fetch-backs"), fixed(1)],
  };
  const found = arm.differences;
  const columns = [
    [t("For one run; tasks paired: {0}", arm.paired_tasks), (name) => metrics[name][0], "text wrap"],
    [arm.baseline, (name) => metrics[name][1](found[name].baseline)],
    [t("{0} minus {1}", arm.arm, arm.baseline), (name) => difference(metrics[name].at(-1), found[name].difference, found[name].interval)],
  ];
  return html`<${Table} columns=${columns} rows=${Object.keys(found)} keyOf=${String} />`;
}

function Split({ baseline, arm }) {
  const cost = (amount) => stepMoney(amount, arm.currency);
  const metrics = {
    first_step_prompt: [t("First-step prompt"), tokens],
    tokens_per_step: [t("Tokens per step"), tokens],
    tokens_per_turn: [t("Tokens per turn"), tokens],
    cost_per_step: [t("Cost per step"), cost],
    cost_per_turn: [t("Cost per turn"), cost],
    steps_per_turn: [t("Steps per turn"), fixed(2)],
    cache_hit_rate: [t("Hit rate"), percent, points],
    fetchbacks_per_step: [t("Fetch-backs per step"), fixed(3)],
    errors_per_step: [t("Errors per step"), fixed(3)],
  };
  const verdicts = { lower: t("lower"), higher: t("higher"), "no clear difference": t("no clear difference"), "too few sessions": t("too few sessions") };
  const mean = (side) => [
    `${side.arm} (${side.sessions})`,
    (name) => {
      const { mean: value, interval } = side.metrics[name];
      const [, show] = metrics[name];
      return value == null ? "–" : html`${show(value)}<small>${interval && `± ${show(interval[1] - value)}`}</small>`;
    },
  ];
  const own = arm.metrics;
  const columns = [
    ["", (name) => metrics[name][0], "text wrap"],
    mean(baseline),
    mean(arm),
    [t("Difference"), (name) => difference(metrics[name].at(-1), own[name].difference, own[name].difference_interval)],
    [t("From −100% to +100%"), (name) => html`<${Range} interval=${own[name].difference_interval} base=${baseline.metrics[name].mean} tone=${toneOf(own[name], name)} />`, "wide"],
    [t("Verdict"), (name) => html`<${Tag} tone=${toneOf(own[name], name)}>${verdicts[own[name].verdict]}<//>`],
  ];
  const paired = ({ arm: name, paired: each, currency }) =>
    t("{0}, on the same requests: {1} tokens received, {2} sent, net saving {3}.", name, whole(each.received_tokens), whole(each.sent_tokens), money(each.saved_cost, currency));
  return html`
    <${Section} title=${t("{0} against {1}", arm.arm, baseline.arm)}>
      <${Table} columns=${columns} rows=${Object.keys(metrics)} keyOf=${String} />
      ${[baseline, arm].map((side) => html`<${Note} text=${paired(side)} />`)}
      <${Note} text=${t("Means over root sessions, with 95% intervals; those of the differences allow for their number. Only arms split by one ab rule were assigned at random, and only a trial shows whether the work got done.")} />
    <//>`;
}

function toneOf({ verdict }, name) {
  if (verdict !== "lower" && verdict !== "higher") return "";
  return (verdict === "higher") === (name === "cache_hit_rate") ? "good" : "bad";
}

function Range({ interval, base, tone }) {
  if (!interval || !base) return null;
  const [low, high] = interval.map((end) => 50 + 50 * Math.max(-1, Math.min(1, end / base)));
  return html`<div class="range ${tone || "soft"}"><i /><span style=${{ left: `${low}%`, width: `${high - low}%` }} /></div>`;
}
