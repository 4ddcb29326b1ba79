// The part of `takeSeat` that is the same for every framework.

import { onRun, ops, Permanent, Run } from "macp-host";
import { Exchange } from "./exchange.js";
import { asData, clip, parseOr } from "./prompt.js";
import { mindingFailures } from "./serve.js";

/** @import { Context, Said } from "macp-host" */
/** @import { Question } from "./prompt.js" */

/**
 * In each of these, `run.all()` ends with `said`.
 * @template Result
 * @typedef {object} SeatOptions
 * @property {(said: Said, run: Run) => boolean} [answers] Which of the others' messages the framework is run for. By
 *   default each Proposal of a decision, until the voting begins.
 * @property {(said: Said, run: Run) => unknown} [input] What the framework is given.
 * @property {(result: Result, said: Said, run: Run) => unknown} [output] Returns an evaluation or an objection; or
 *   nothing, and sends what it likes through `run`.
 */

const RECOMMENDATIONS = /** @type {const} */ (["APPROVE", "REVIEW", "BLOCK", "REJECT"]);
const SEVERITIES = /** @type {const} */ (["low", "medium", "high", "critical"]);
const FORMS = `{"recommendation": "${RECOMMENDATIONS.join("|")}", "confidence": 0 to 1, "reason": "…"} or, to object, {"severity": "${SEVERITIES.join("|")}", "reason": "…"}`;

/**
 * @template Result
 * @param {{
 *   input(question: Question, said: Said): unknown,
 *   invoke(input: unknown, signal: AbortSignal, run: Run): Promise<Result>,
 *   output(result: Result): unknown,
 * }} framework
 * @param {SeatOptions<Result>} options
 */
export function seat(framework, { answers = isOpenProposal, input, output }) {
  const answer = mindingFailures(
    "runs",
    async (/** @type {Context} */ c, /** @type {{ run: Run, said: Said }} */ { run, said }) => {
      const exchange = new Exchange(c, { run, said }, false);
      const start = async () => (input ? input(said, run) : framework.input(questionOf(said, run, !output), said));
      /** @type {any} */
      const result = await exchange.run(async () => framework.invoke(await start(), exchange.signal, run));
      if (result?.__interrupt__) throw new Permanent("it paused to ask something, and in a run nobody can resume it");
      const verdict = output ? await output(result, said, run) : verdictIn(result, run.inputs, framework.output);
      if (!output || (verdict !== undefined && verdict !== null)) sendVerdict(verdict, said, run);
    },
  );

  onRun(async (c, { bootstrap, events, status }) => {
    for (const event of events) {
      // A view for each message, so that what `answers` decides does not depend on how they were batched.
      const run = new Run(c, { bootstrap, events: [event], status });
      const [said] = run.new();
      if (!said || said.sender === run.participantId || !answers(said, run)) continue;
      if (c.run(bootstrap).over) return; // it may have ended while the model worked on the last message
      await answer(c, { run, said });
      if (run.over) return;
    }
  });
}

/**
 * A graph returns its inputs with its answer, and one may well be named severity.
 * @param {any} result
 * @param {any} inputs
 * @param {(result: any) => unknown} answerIn
 */
function verdictIn(result, inputs, answerIn) {
  const echoed = ["recommendation", "severity"].filter((key) => result?.[key] && result[key] === inputs[key]);
  const fresh = echoed.reduce((state, key) => ({ ...state, [key]: undefined }), result);
  return fresh?.recommendation ? fresh : answerIn(fresh);
}

/**
 * Once there is a Vote the session refuses evaluations.
 * @param {Said} said
 * @param {Run} run
 */
function isOpenProposal({ messageType }, run) {
  if (messageType !== "Proposal" || run.bootstrap.execution.modeName !== "macp.mode.decision.v1") return false;
  return /** @type {any} */ (ops.runState({ runId: run.id }).session.modeState).phase === "Evaluation";
}

/**
 * @param {Said} said
 * @param {Run} run
 * @param {boolean} asksForVerdict
 * @returns {Question}
 */
function questionOf({ sender, messageType, payload }, run, asksForVerdict) {
  // Apart, so that long inputs cannot crowd the message out.
  const parts = [asData({ inputs: run.inputs }), asData({ from: sender, messageType, payload })];
  if (asksForVerdict) parts.push(`Evaluate the proposal. Answer with JSON alone: ${FORMS}`);
  return { text: parts.join("\n\n"), fields: () => ({ ...run.inputs, proposal: payload }) };
}

/**
 * A bad answer is no Permanent, since a model may do better the next time.
 * @param {any} answer
 * @param {Said} said
 * @param {Run} run
 */
function sendVerdict(answer, { proposalId }, run) {
  // JSON in the midst of prose is not taken: it may be a quotation of another participant.
  const verdict =
    typeof answer === "string" ? parseOr(/```(?:json)?([^]*)```\s*$/.exec(answer)?.[1] ?? answer, null) : answer;
  const reason = verdict?.reason ?? "";
  const confidence = verdict?.confidence ?? 0;
  const recommendation = RECOMMENDATIONS.find((name) => name === String(verdict?.recommendation).toUpperCase());
  const severity = SEVERITIES.find((name) => name === String(verdict?.severity).toLowerCase());
  if (typeof reason === "string") {
    if (recommendation && typeof confidence === "number" && confidence >= 0 && confidence <= 1)
      return run.evaluate(proposalId, recommendation, confidence, reason);
    if (severity && reason && !verdict.recommendation) return run.object(proposalId, severity, reason);
  }
  throw new Error(
    `the answer must be ${FORMS}; return that, or have takeSeat's "output" option make it. It was ${clip(JSON.stringify(answer) ?? "nothing", 200)}`,
  );
}
