import { once } from "node:events";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { json } from "node:stream/consumers";
import { button, expect, expectAccessible, send, test } from "./support/index.js";

/** Just enough of Telegram for one person. */
async function telegram() {
  const mock = { updates: [], sent: [] };
  mock.server = createServer(async (request, response) => {
    const body = await json(request);
    const [, token, method] = request.url.split("/");
    if (token !== "bot1:right") return response.writeHead(401).end('{"ok": false, "description": "Unauthorized"}');
    if (method === "sendMessage") mock.sent.push(body.text);
    if (body.timeout) await new Promise((done) => setTimeout(done, 100));
    const result = method === "getUpdates" ? mock.updates.splice(0) : { id: 1, username: "way_bot" };
    response.end(JSON.stringify({ ok: true, result }));
  }).listen(0, "127.0.0.1");
  await once(mock.server, "listening");
  mock.say = (text) => {
    const message = { text, from: { id: 7, username: "my_phone" }, chat: { id: 7, type: "private" } };
    mock.updates.push({ update_id: mock.sent.length, message });
  };
  return mock;
}

test("a bot is added, an account linked, and its chat shows on the web", async ({ page, open, server, provider }, {
  project,
}) => {
  const bot = await telegram();
  await server.addProvider("Cloud", provider);
  await open("/settings/messengers");
  await page.getByRole("link", { name: "Add a bot" }).click();
  await page.getByLabel("Base URL").fill(`http://127.0.0.1:${bot.server.address().port}`);
  await page.getByLabel("Pasted value").fill("1:wrong");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("Telegram does not know the token");
  await expectAccessible(page);
  await page.getByLabel("Pasted value").fill("1:right");
  await button(page, "Save").click();
  await expect(page.getByText("@way_bot · 0 linked accounts")).toBeVisible();

  await button(page, "Link an account").click();
  const code = await page.locator(".link-code code").innerText();
  await page.screenshot({ path: `${project.outputDir}/screenshots/messengers.png` });
  await expectAccessible(page);
  bot.say(code);
  await page.getByLabel("End each answer with its receipt").uncheck();
  await expect(page.locator(".link-code")).toHaveCount(0);
  await expect.poll(async () => (await server.api("GET", "me/links")).items[0].receipts).toBe(false);
  await expect.poll(() => bot.sent.length).toBe(1);
  bot.say("Hello from the train");
  await expect.poll(() => bot.sent[1]).toBe("Echo 1: Hello from the train");
  await page.reload();
  await page.getByText("Open the chat").click();
  await expect(page.locator(".answer")).toContainText("Echo 1: Hello from the train");

  await open("/settings/messengers");
  await button(page, "Unlink my_phone").click();
  await button(page, "Unlink").click();
  await expect(page.getByText("0 linked accounts")).toBeVisible();
  bot.server.closeAllConnections();
  bot.server.close();
});

test("a subscription is added, and its answers say that it covers them", async ({ page, open }, { project }) => {
  await open("/providers?new=claude-code");
  await expect(page.getByRole("dialog")).toContainText("CLAUDE_CONFIG_DIR=");
  await page.getByLabel("Program").fill("/nowhere/claude");
  await button(page, "Test and save").click();
  await expect(page.getByRole("alert")).toContainText("was not found on the server");
  await page.screenshot({ path: `${project.outputDir}/screenshots/worker.png` });
  await expectAccessible(page);
  await page.getByLabel("Program").fill(resolve("../backend/tests/it/worker_stand_in.py"));
  await button(page, "Test and save").click();
  await expect(page.getByRole("region", { name: "Claude subscription" })).toContainText("owner only");
  await open("/");
  await send(page, "reach /etc/passwd");
  await expect(page.locator(".answer")).toContainText("[false]");
  await expect(page.locator(".receipt summary")).toContainText(/sonnet via Claude subscription.*subscription/);
});
