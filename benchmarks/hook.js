// The hooks of every workload. Cheap, so that the manager is what gets measured.
const http = require("http");

let calls = 0;
let complete = new Set(); // parents that were seen with every child up to date

function children({ metadata: { name }, spec }) {
  const labels = { "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop" };
  const metadata = { name, labels };
  const container = {
    name: "app",
    image: spec.image,
    ports: [{ name: "http", containerPort: 8080 }],
    env: ["REGION", "TIER", "LOG_LEVEL", "POOL"].map((key) => ({ name: key, value: key.toLowerCase() })),
    envFrom: [{ configMapRef: { name } }],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    readinessProbe: { httpGet: { path: "/healthz", port: "http" } },
  };
  const template = { metadata: { labels }, spec: { serviceAccountName: name, containers: [container] } };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "v1", kind: "ConfigMap", metadata, data: { stamp: spec.stamp, "app.conf": "key = value\n".repeat(60) } },
    { apiVersion: "v1", kind: "Service", metadata, spec: { clusterIP: "None", selector: labels, ports: [{ name: "http", port: 80 }] } },
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: 2, selector: { matchLabels: labels }, template } },
  ];
}

function webApp(request) {
  const seen = Object.values(request.children).reduce((sum, group) => sum + Object.keys(group).length, 0);
  if (seen === 4) complete.add(request.parent.metadata.name);
  return { status: { ready: seen === 4 }, children: children(request.parent) };
}

function stamped(parent, observed, names, stamp) {
  if (names.every((name) => observed["ConfigMap.v1"][name]?.data.stamp === stamp)) complete.add(parent.metadata.name);
  return names.map((name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { stamp } }));
}

const hooks = {
  "/sync": webApp,
  "/slow": webApp,
  "/decorate": ({ object, attachments }) => ({
    attachments: stamped(object, attachments, [object.metadata.name], object.metadata.labels.stamp),
  }),
  "/customize": () => ({
    relatedResources: [{ apiVersion: "v1", resource: "configmaps", namespace: "default", names: ["shared"] }],
  }),
  "/copy": ({ parent, children, related }) => ({
    children: stamped(parent, children, [parent.metadata.name], related["ConfigMap.v1"].shared.data.stamp),
  }),
  "/wide": ({ parent, children }) => {
    const names = Array.from({ length: parent.spec.count }, (_, n) => `part-${n}`);
    return { children: stamped(parent, children, names, parent.spec.stamp) };
  },
};

http.createServer((request, response) => {
  const send = (value) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(value));
  if (request.url === "/reset") [calls, complete] = [0, new Set()];
  if (request.method === "GET") return send({ calls, complete: complete.size });
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk)).on("end", () => {
    calls += 1;
    const reply = hooks[request.url](JSON.parse(Buffer.concat(chunks)));
    if (request.url === "/slow") setTimeout(send, 100, reply);
    else send(reply);
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
