// A first start takes seconds of the processor, so it is made once, and each test copies its Postgres.
import { PASSWORD, Server } from "./server.js";

export default async function makeTemplate() {
  const server = await new Server({ WAYPOST_ADMIN_PASSWORD: PASSWORD }).start();
  await server.stop();
  process.env.TEMPLATE_CLUSTER = `${server.folder}/postgres`;
  return () => server.remove();
}
