// Serves hooks over HTTP on $PORT, until SIGTERM.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** @typedef {Record<string, any>} KubeObject A Kubernetes object, or any other JSON object. */

/**
 * Answers each POST with the hook for its path. A hook may be async.
 * @param {Record<string, (request: any) => object | Promise<object>>} hooks
 */
export function serve(hooks) {
  const server = createServer(async (request, response) => {
    const hook = hooks[request.url ?? ""];
    if (!hook) {
      response.writeHead(404).end(`there is no hook at ${request.url}`);
      return;
    }
    try {
      const reply = JSON.stringify(await hook(await json(request)));
      response.setHeader("Content-Type", "application/json").end(reply);
    } catch (error) {
      // Metacontroller changes nothing, puts these words in an Event, and tries again later.
      console.error(error);
      response.writeHead(500).end(String(error));
    }
  });
  server.listen(Number(process.env.PORT ?? 8080), process.env.HOST);
  // Closing waits for the requests that are under way.
  process.on("SIGTERM", () => server.close());
}
