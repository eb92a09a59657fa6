import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { button, expect, expectAccessible, test } from "./support/index.js";

const says = (provider, ...texts) => {
  for (const text of texts) provider.next().then((reply) => reply.say(text).end());
};

test("a mission waits through a crash, and writes only once it is approved", async ({
  page,
  open,
  server,
  provider,
}) => {
  await server.addProvider("Cloud", provider);
  const folder = server.writeFiles("scratch", { "old.txt": "" });
  const args = [resolve("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), folder];
  await server.api("POST", "mcp-servers", { name: "files", command: "node", args });
  const write = { path: `${folder}/brief.md`, content: "<img src=x onerror=alert(1)> All is well." };
  says(provider, JSON.stringify({ parts: ["Draft the brief", "Save it as brief.md"] }), "All is well.");
  provider.next().then((reply) => reply.call("files__write_file", write));
  says(provider, "Saved.", '{"findings": []}', "The brief is **saved**.");

  await open("/missions?new");
  await button(page, "Begin").click();
  await expect(page.getByRole("alert")).toHaveText("Say what the mission is to achieve.");
  await page.getByLabel("Goal").fill("Write a brief, and save it");
  await button(page, "Begin").click();
  const approval = page.getByRole("region", { name: "Approval 1" });
  await expect(approval).toContainText("files__write_file");
  expect(JSON.parse(await approval.locator("pre").innerText())).toEqual(write);
  await expect(page.getByRole("img", { name: "done" })).toHaveCount(1);

  await server.stop("SIGKILL");
  await server.start();
  await page.reload();
  await page.getByLabel("Steer it").fill("Keep the report short");
  await button(page, "Add the note").click();
  await expect(page.locator(".note")).toHaveText("Keep the report short");
  await expectAccessible(page);
  expect(existsSync(write.path)).toBe(false);

  await button(approval, "Approve").click();
  await expect(page.getByRole("region", { name: "Report" })).toContainText("The brief is saved.");
  expect(readFileSync(write.path, "utf8")).toBe(write.content);
  await expect(page.getByRole("img", { name: "done" })).toHaveCount(2);
  await expect(page.locator(".budget")).toContainText("$0.0084 of $1");
  await page.getByRole("region", { name: "Timeline" }).getByText("Part 2").click();
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText("Saved.");
});

test("an agent's budget pauses a mission until it is raised, and one is scheduled", async ({
  page,
  open,
  server,
  provider,
}) => {
  await server.addProvider("Cloud", provider);
  await open("/agents/General");
  const budget = page.getByLabel("Budget for a mission");
  await expect(budget).toBeHidden();
  await page.getByRole("dialog").getByText("Missions", { exact: true }).click();
  await budget.fill("0");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toHaveText("A budget is more than zero.");
  await budget.fill("$0.001");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();

  says(provider, '{"parts": ["Look"]}');
  await open(`/missions/${(await server.api("POST", "missions", { goal: "Look around" })).id}`);
  await expect(page.locator(".notice")).toContainText("of its budget");
  const held = provider.next();
  await button(page, "Resume").click();
  await page.getByLabel("Dollars").fill("2");
  await button(page, "Save and resume").click();
  await held;
  await button(page, "Pause").click();
  await expect(page.locator(".notice")).toHaveText("You paused it.");
  await button(page, "Cancel the mission").click();
  await button(page, "End it").click();
  await expect(page.locator("header .badge")).toHaveText("cancelled");

  await open("/missions?new");
  await page.getByLabel("Goal").fill("Brief me");
  await button(page, "On a schedule").click();
  await page.getByLabel("Cron expression").fill("mornings");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("no cron expression");
  await page.getByLabel("Cron expression").fill("0 7 29 2 *");
  await button(page, "Save").click();
  await expect(page.getByRole("listitem").filter({ hasText: "Brief me" })).toContainText(/07:00.*Asia\/(Kolk|Calcu)/);
});
