// The hooks of every workload. Cheap, so that the manager is what gets measured.
const http = require("http");

let calls = 0;
let callsByParent = new Map();
let complete = new Set(); // parents that were seen with every child up to date

const TIERS = 4;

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

// The same, with a Secret and a claim in place of the ServiceAccount and the Deployment.
function statefulApp(request) {
  const { status, children: [{ metadata }, configMap, service] } = webApp(request);
  const secret = { apiVersion: "v1", kind: "Secret", metadata, stringData: { password: `password-of-${metadata.name}` } };
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return { status, children: [secret, { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata, spec }, configMap, service] };
}

function partNames({ metadata, spec }) {
  return Array.from({ length: spec.count }, (_, n) => `${metadata.name}-${n}`);
}

// The status of a parent, which has its stamp once the children have.
function progress(parent, done) {
  if (done) complete.add(parent.metadata.name);
  return { stamp: done ? parent.spec.stamp : "" };
}

function allStamped(observed, names, stamp) {
  return names.every((name) => observed["ConfigMap.v1"][name]?.data?.stamp === stamp);
}

function configMaps(names, stamp) {
  return names.map((name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { stamp } }));
}

// One ConfigMap of the parent's own name.
function copy(parent, observed, stamp) {
  const names = [parent.metadata.name];
  if (allStamped(observed, names, stamp)) complete.add(parent.metadata.name);
  return configMaps(names, stamp);
}

// As many ConfigMaps as the parent asks for.
function configs({ parent, children }) {
  const names = partNames(parent);
  const { stamp } = parent.spec;
  return { status: progress(parent, allStamped(children, names, stamp)), children: configMaps(names, stamp) };
}

function tiers(request) {
  const reply = configs(request);
  reply.children.forEach(({ metadata }, n) => {
    if (n % TIERS === 0) return;
    metadata.annotations = { "metacontroller.k8s.io/depends-on": `ConfigMap/${reply.children[n - 1].metadata.name}` };
  });
  return reply;
}

function patch({ parent, related }) {
  const { status, children: patches } = configs({ parent, children: related });
  return { status, patches };
}

function respelt({ parent, children: observed }) {
  const deployments = partNames(parent).map((name) => {
    const deployment = children({ metadata: { name }, spec: { image: "app:1" } }).at(-1);
    deployment.spec.template.spec.containers[0].resources.requests.cpu = "1000m";
    return deployment;
  });
  const done = Object.keys(observed["Deployment.apps/v1"]).length === deployments.length;
  return { status: progress(parent, done), children: deployments };
}

function relatedConfigMaps(selection) {
  return { relatedResources: [{ apiVersion: "v1", resource: "configmaps", ...selection }] };
}

const hooks = {
  "/sync": webApp,
  "/slow": webApp,
  "/stateful": statefulApp,
  "/fail": () => ({ error: "the hook is broken" }),
  "/configs": configs,
  "/tiers": tiers,
  "/respelt": respelt,
  "/patch": patch,
  "/decorate": ({ object, attachments }) => ({ attachments: copy(object, attachments, object.metadata.labels.stamp) }),
  "/copy": ({ parent, children, related }) => ({ children: copy(parent, children, related["ConfigMap.v1"].shared.data.stamp) }),
  "/shared": () => relatedConfigMaps({ namespace: "default", names: ["shared"] }),
  "/labelled": ({ parent }) => relatedConfigMaps({ labelSelector: { matchLabels: { for: parent.metadata.name } } }),
};

// The hooks that the manager calls for the API server. Their calls are not counted as syncs.
const reviews = {
  "/validate": () => ({ errors: [] }),
  "/convert": ({ objects, apiVersion }) => ({ objects: objects.map((object) => ({ ...object, apiVersion })) }),
};

function counts(path) {
  if (path === "/reset") [calls, callsByParent, complete] = [0, new Map(), new Set()];
  const found = { calls, parents: callsByParent.size, complete: complete.size };
  // Only when asked, since the other counts are polled.
  if (path === "/most") found.most = [...callsByParent.values()].reduce((a, b) => Math.max(a, b), 0);
  return found;
}

http.createServer((request, response) => {
  const send = (value) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(value));
  if (request.method === "GET") return send(counts(request.url));
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk)).on("end", () => {
    const body = JSON.parse(Buffer.concat(chunks));
    if (request.url in reviews) return send(reviews[request.url](body));
    const { name, namespace } = (body.parent ?? body.object).metadata;
    calls += 1;
    callsByParent.set(name, (callsByParent.get(name) ?? 0) + 1);
    if (namespace === "noisy") return; // No answer, so the call hangs until the manager's timeout.
    const reply = hooks[request.url](body);
    if (request.url === "/fail") response.statusCode = 500;
    if (request.url === "/slow") setTimeout(send, 100, reply);
    else send(reply);
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
