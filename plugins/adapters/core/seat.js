// The part of `takeSeat` that is the same for every framework.

import { manageModels, onRun, ops, Permanent, Run } from "macp-host";
import { runExchange } from "./exchange.js";
import { asData, clip, parseOr } from "./prompt.js";

/** @import { Context, Said } from "macp-host" */
/** @import { Question } from "./prompt.js" */

/**
 * The options of `takeSeat`. In each callback, `run.all()` ends with `said`.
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
const EVALUATION_FORM = `{"recommendation": "${RECOMMENDATIONS.join("|")}", "confidence": 0 to 1, "reason": "…"}`;
const OBJECTION_FORM = `{"severity": "${SEVERITIES.join("|")}", "reason": "…"}`;
const FORMS = `${EVALUATION_FORM} or, to object, ${OBJECTION_FORM}`;

/**
 * Registers a run handler that has the framework answer the other participants' messages.
 * @template Result
 * @param {{
 *   input(question: Question, said: Said): unknown,
 *   invoke(input: unknown, signal: AbortSignal, run: Run): Promise<Result>,
 *   output(result: Result): unknown,
 * }} framework
 * @param {SeatOptions<Result>} options
 */
export function seat(framework, { answers = isOpenProposal, input, output }) {
  /**
   * @param {Context} c
   * @param {{ run: Run, said: Said }} trigger
   */
  async function answer(c, { run, said }) {
    const start = async () => (input ? input(said, run) : framework.input(questionOf(said, run, !output), said));
    /** @type {any} */
    const result = await runExchange(c, { run, said }, async (signal) => framework.invoke(await start(), signal, run));
    if (result?.__interrupt__) throw new Permanent("it paused to ask something, and in a run nobody can resume it");
    const assessment = output ? await output(result, said, run) : assessmentIn(result, run.inputs, framework.output);
    if (!output || (assessment !== undefined && assessment !== null)) sendAssessment(assessment, said, run);
  }

  manageModels();
  onRun(async (c, { bootstrap, events, status }) => {
    for (const event of events) {
      // Each message gets its own Run, so that what `answers` decides does not depend on how the events were batched.
      const run = new Run(c, { bootstrap, events: [event], status });
      const [said] = run.new();
      if (!said || said.sender === run.participantId || !answers(said, run)) continue;
      if (c.run(bootstrap).over) return; // the run may have ended while the model worked on the last message
      await answer(c, { run, said });
      if (run.over) return;
    }
  });
}

/**
 * Extracts the evaluation or objection from a result. A graph returns the run's inputs along with its answer, so a
 * `recommendation` or `severity` that only repeats an input is ignored.
 * @param {any} result
 * @param {any} inputs
 * @param {(result: any) => unknown} answerIn
 */
function assessmentIn(result, inputs, answerIn) {
  const echoed = ["recommendation", "severity"].filter((key) => result?.[key] && result[key] === inputs[key]);
  const fresh = echoed.reduce((state, key) => ({ ...state, [key]: undefined }), result);
  return fresh?.recommendation ? fresh : answerIn(fresh);
}

/**
 * Reports whether a message is a Proposal that can still be evaluated, which ends with the first Vote.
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
 * @param {boolean} asksForAssessment
 * @returns {Question}
 */
function questionOf({ sender, messageType, payload }, run, asksForAssessment) {
  // The two are quoted separately, so that long inputs cannot crowd the message out.
  const parts = [asData({ inputs: run.inputs }), asData({ from: sender, messageType, payload })];
  if (asksForAssessment) parts.push(`Evaluate the proposal. Answer with JSON alone: ${FORMS}`);
  return { text: parts.join("\n\n"), fields: () => ({ ...run.inputs, proposal: payload }) };
}

/**
 * Sends an answer as an Evaluation or an Objection. A malformed answer throws an ordinary error and not a Permanent,
 * since a model may do better the next time.
 * @param {any} answer
 * @param {Said} said
 * @param {Run} run
 */
function sendAssessment(answer, { proposalId }, run) {
  const assessment = typeof answer === "string" ? parseAnswer(answer) : answer;
  const reason = assessment?.reason ?? "";
  const confidence = assessment?.confidence ?? 0;
  const recommendation = RECOMMENDATIONS.find((name) => name === String(assessment?.recommendation).toUpperCase());
  const severity = SEVERITIES.find((name) => name === String(assessment?.severity).toLowerCase());
  if (typeof reason === "string") {
    const validConfidence = typeof confidence === "number" && confidence >= 0 && confidence <= 1;
    if (recommendation && validConfidence) return run.evaluate(proposalId, recommendation, confidence, reason);
    if (severity && reason && !assessment.recommendation) return run.object(proposalId, severity, reason);
  }
  const given = clip(JSON.stringify(answer) ?? "nothing", 200);
  throw new Error(
    `the answer must be ${FORMS}; return that, or have takeSeat's "output" option make it. It was ${given}`,
  );
}

/**
 * Parses a text that is JSON, or that ends with a fenced block of JSON. It returns null for anything else.
 * JSON in the middle of prose does not count, since it may be a quotation of another participant.
 * @param {string} text
 */
function parseAnswer(text) {
  const fenced = /```(?:json)?([^]*)```\s*$/.exec(text)?.[1];
  return parseOr(fenced ?? text, null);
}
