import { availableParallelism } from "node:os";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "e2e",
  outputDir: "e2e/test-results",
  globalSetup: "./e2e/support/global-setup.js",
  fullyParallel: true,
  forbidOnly: true,
  // Much of a test is waiting, so there are more of them at once than processors.
  workers: availableParallelism() + 1,
  reporter: "list",
  // These only end a test that hangs. No test passes or fails by its speed.
  timeout: 180_000,
  expect: { timeout: 45_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    locale: "en-GB",
    timezoneId: "Asia/Kolkata",
    actionTimeout: 45_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium-headless-shell",
      // The name stands for a host on a LAN: it reaches loopback, but is no secure context.
      args: ["--no-proxy-server", "--host-resolver-rules=MAP lan.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    },
  },
});
