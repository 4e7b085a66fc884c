// One Service for each Pod of an annotated StatefulSet, with the ports that its containers declare.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

function sync({ object: { metadata, spec } }) {
  const ports = spec.template.spec.containers
    .flatMap((container) => container.ports ?? [])
    .map(({ name, containerPort: port, protocol }) => ({
      name: name ?? `${protocol.toLowerCase()}-${port}`,
      port,
      protocol,
    }));
  const first = spec.ordinals?.start ?? 0;
  const pods = Array.from({ length: spec.replicas }, (_, n) => `${metadata.name}-${first + n}`);
  // What is left out here, such as the type, the address and node ports, stays as an adopted Service has it.
  const attachments = pods.map((name) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { selector: { "statefulset.kubernetes.io/pod-name": name }, ports },
  }));
  return { attachments };
}

// A StatefulSet that loses the annotation loses its Services, the adopted ones too.
function finalize({ attachments }) {
  return { attachments: [], finalized: Object.keys(attachments["Service.v1"]).length === 0 };
}

const hooks = { "/sync": sync, "/finalize": finalize };

createServer(async (request, response) => {
  try {
    const reply = JSON.stringify(hooks[request.url](await json(request)));
    response.setHeader("Content-Type", "application/json").end(reply);
  } catch (error) {
    console.error(error);
    response.writeHead(500).end(String(error));
  }
}).listen(process.env.PORT ?? 8080, process.env.HOST);
