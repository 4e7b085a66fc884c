// Gives each App a Deployment and a Service.
import { serve } from "./server.mjs";

/**
 * @typedef {import("./server.mjs").KubeObject} KubeObject
 *
 * @typedef {object} Request
 * @property {{metadata: {name: string}, spec: {image: string, replicas: number, port: number}}} parent
 * @property {Record<string, Record<string, KubeObject>>} children Those that exist, by "Kind.apiVersion" and name.
 *
 * @typedef {object} Reply
 * @property {KubeObject[]} children All that should exist. Any other child is deleted.
 * @property {KubeObject} status
 */

/**
 * Says what one App should have. This is called whenever it or one of its children changes.
 * @param {Request} request
 * @returns {Reply}
 */
function sync({ parent, children }) {
  const { name } = parent.metadata;
  const { image, replicas, port } = parent.spec;
  const labels = { "example.com/app": name };
  const container = { name: "app", image, ports: [{ containerPort: port }] };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  };
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { selector: labels, ports: [{ port: 80, targetPort: port }] },
  };
  const observed = children["Deployment.apps/v1"][name];
  return { children: [deployment, service], status: { readyReplicas: observed?.status?.readyReplicas ?? 0 } };
}

serve({ "/sync": sync });
