import { button, expect, expectAccessible, test } from "./support/index.js";

test("a decision is made, its outcome recorded, and another threshold tried", async ({ page, open, provider }) => {
  await open("/decisions");
  await expect(page.getByText("No decision model yet")).toBeVisible();
  await open("/providers?new=systemone");
  await page.getByLabel("Base URL").fill(provider.origin);
  await page.getByLabel("Model id").fill("kev");
  await button(page, "Test and save").click();
  await expect(page.getByRole("dialog")).toHaveCount(0);

  await open("/decisions");
  const first = page.locator(".decisions > li").first();
  for (const [state, yes, verdict, outcome] of [
    ["ls <b>-l</b>", 0.02, "proceed", "no"],
    ["rm -r build", 0.2, "escalate", "yes"],
  ]) {
    provider.yes = yes;
    await page.getByLabel("Text to judge").fill(state);
    await button(page, "Decide").click();
    await expect(first).toContainText(state);
    await expect(first.locator(".badge")).toHaveText(verdict);
    await expect(first.locator("dd")).toContainText([yes.toFixed(3), (1 - yes).toFixed(3)]);
    const saved = page.waitForResponse("**/outcome");
    await first.getByLabel("Outcome").selectOption(outcome);
    await saved;
  }
  await page.getByLabel("Decision", { exact: true }).selectOption("Your own: a choice");
  await page.getByLabel("Question").fill("Whose job?");
  await page.getByLabel("Options").fill("dev\n\nops: servers\n");
  await button(page, "Decide").click();
  await expect(first.locator("dt")).toHaveText(["dev", "ops"]);

  await page.getByRole("link", { name: "Calibration" }).click();
  await expect(page.getByRole("img", { name: "Reliability diagram" }).locator("circle")).toHaveCount(2);
  await expect(page.locator(".reliability dd")).toHaveText(["1 of 2", "0", "0"]);
  await page.getByRole("slider").fill("80");
  await expect(page.locator(".reliability dd")).toHaveText(["2 of 2", "1", "0"]);
  await expect(page).toHaveTitle("Decisions · Waypost");
});

test("an outage and a new version show at once, and named decisions and settings are edited", async ({
  page,
  open,
  server,
  provider,
}) => {
  await server.addDecider(provider);
  await open("/decisions/named");
  await page.getByRole("link", { name: "Add a decision" }).click();
  await page.getByLabel("Name").fill("billing");
  await page.getByLabel("Question").fill("Send the invoice?");
  await page.getByLabel("Options").fill("send: all is right\nhold");
  await page.getByLabel("The answer that means going ahead").selectOption("send");
  await page.getByLabel("Threshold").fill("0,9");
  await button(page, "Save").click();
  await expect(page.getByText("A gate that goes ahead on “send” · cheap · threshold 0.9")).toBeVisible();
  await page.getByRole("link", { name: "Thresholds and uses" }).click();
  await page.getByLabel("Rerank what").check();
  await button(page, "Save").click();
  await expect(page.getByText("Saved")).toBeVisible();
  expect((await server.api("GET", "decisions/settings")).rerank_search).toBe(true);

  await page.getByRole("link", { name: "Playground" }).click();
  await page.getByLabel("Text to judge").fill("Invoice 12");
  await button(page, "Decide").click();
  await expect(page.getByText("Has answered as kev-1")).toBeVisible();
  provider.down = true;
  await button(page, "Decide").click();
  await expect(page.getByRole("alert")).toContainText("The service is overloaded");
  await expect(page.locator(".banner")).toContainText("The decision model has been unavailable");
  await expectAccessible(page);
  Object.assign(provider, { down: false, version: "kev-2" });
  await button(page, "Decide").click();
  await expect(page.locator(".banner")).toContainText("now come from kev-2, not kev-1");
  await button(page, "Dismiss").click();
  await page.reload();
  await expect(page.getByText("Before that it was kev-1")).toBeVisible();
  await expect(page.locator(".banner")).toHaveCount(0);
});
