// A WorkerPool is a number of Pods. The hook knows nothing of rollouts: controller.yaml asks for them.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const isReady = (pod) => pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");

function sync({ parent, children }) {
  const { replicas, image } = parent.spec;
  const pods = Array.from({ length: replicas }, (_, n) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `${parent.metadata.name}-${n}` },
    spec: { containers: [{ name: "worker", image }] },
  }));
  return { children: pods, status: { ready: Object.values(children["Pod.v1"]).filter(isReady).length } };
}

createServer(async (request, response) => {
  try {
    const reply = JSON.stringify(sync(await json(request)));
    response.setHeader("Content-Type", "application/json").end(reply);
  } catch (error) {
    console.error(error);
    response.writeHead(500).end(String(error));
  }
}).listen(process.env.PORT ?? 8080, process.env.HOST);
