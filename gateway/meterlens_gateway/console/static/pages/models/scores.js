// A model's scores, in plain words and with the direction in which each is better.

import { h } from "../../dom.js";
import { number, words } from "../../format.js";

const SHOWN = 3;
const TERMS = {
  auc: "ranking_accuracy",
  ndcg5: "top-five_ranking",
  rmse: "rating_error",
  mae: "error",
  f1: "on/off_accuracy",
  wape: "error",
  brier_skill: "gain_over_guessing",
  log_loss: "probability_error",
  popularity: "by_popularity_alone,",
  recall: "share_found",
  false_positive_rate: "false_alarm_rate",
};
const TERM = new RegExp(`(?<![a-z0-9])(${Object.keys(TERMS).join("|")})(?![a-z0-9])`, "g");
const DIRECTIONS = [
  [/coverage/, "best near the range's stated share"],
  [/bias/, "best near 0"],
  [/mae|rmse|wape|error|loss|false|delay|pinball/, "lower is better"],
  [/auc|ndcg|f1|skill|accuracy|recall|precision|found|caught/, "higher is better"],
];

const scoreName = (name) => words(name.replace(TERM, (term) => TERMS[term]));
const directionOf = (name) => DIRECTIONS.find(([pattern]) => pattern.test(name))?.[1];

export function scores(metrics) {
  const lines = Object.entries(metrics).map(([name, value]) =>
    h("div", `${scoreName(name)} `, h("strong", number(value, 3)), " ", h("span.muted", directionOf(name))),
  );
  const rest = lines.splice(SHOWN);
  if (!lines.length) return h("span.muted", "Not scored on your data");
  return [lines, rest.length > 0 && h("details", h("summary.muted", `${rest.length} more`), rest)];
}

/** Says how a training ended, with the score that decided it named as `scores` names it. */
export function trainingOutcome({ version, promoted, reason, metrics }) {
  const named = (word) => (Object.hasOwn(metrics, word) ? scoreName(word).toLowerCase() : word);
  const why = reason.includes("`") ? "" : reason.replace(/\w+/g, named);
  return `Version ${version} ${promoted ? "went live" : "was stored, but did not go live"}. ${why}`;
}
