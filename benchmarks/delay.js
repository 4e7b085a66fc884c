// node delay.js PORT TARGET_PORT MS: relays TCP on loopback, and adds MS to each round trip.
const net = require("net");

const [port, targetPort, roundTripMs] = process.argv.slice(2).map(Number);

function relay(from, to) {
  const later = (action) => setTimeout(action, roundTripMs / 2);
  from.setNoDelay();
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("close", () => later(() => to.end()));
  from.on("error", () => {}); // Managers are killed with their connections open.
}

net.createServer((client) => {
  const server = net.connect(targetPort, "127.0.0.1");
  relay(client, server);
  relay(server, client);
}).listen(port, "127.0.0.1");
