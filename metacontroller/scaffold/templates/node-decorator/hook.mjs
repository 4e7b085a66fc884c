// Gives each Deployment that asks for it a PodDisruptionBudget.
import { serve } from "./server.mjs";

/**
 * @typedef {import("./server.mjs").KubeObject} KubeObject
 *
 * @typedef {object} Request
 * @property {KubeObject} object
 * @property {Record<string, Record<string, KubeObject>>} attachments Those that exist, by "Kind.apiVersion" and name.
 *
 * @typedef {object} Reply
 * @property {KubeObject[]} attachments All that should exist. Any other attachment is deleted.
 */

/**
 * Says what one Deployment should have. This is called whenever it or an attachment changes.
 * @param {Request} request
 * @returns {Reply}
 */
function sync({ object: { metadata, spec } }) {
  if (metadata.annotations["example.com/protect"] !== "true") {
    return { attachments: [] };
  }
  const budget = {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: metadata.name },
    spec: { maxUnavailable: 1, selector: spec.selector },
  };
  return { attachments: [budget] };
}

/**
 * Cleans up. This is called in place of sync once a Deployment loses the annotation or is deleted.
 * @param {Request} request
 * @returns {Reply & {finalized: boolean}} Until `finalized` is true, this is called again.
 */
function finalize({ attachments }) {
  const left = Object.values(attachments).flatMap(Object.keys);
  return { attachments: [], finalized: left.length === 0 };
}

serve({ "/sync": sync, "/finalize": finalize });
