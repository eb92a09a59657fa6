// The one Postgres that the tests share. Each test gets a database of its own in it.
import { execFileSync } from "node:child_process";

/** Returns the address of a database. The global setup says where the socket is. */
export function databaseUrl(name) {
  return `postgres://waypost@localhost:5432/${name}?host=${process.env.POSTGRES_SOCKET_FOLDER}`;
}

export function runSql(database, statements) {
  const psql = process.env.POSTGRES_BIN ? `${process.env.POSTGRES_BIN}/psql` : "psql";
  execFileSync(psql, ["--command", statements, databaseUrl(database)]);
}
