// Measures the first load, and how a long chat streams and types beside a short one. It is no part of scripts/test.
import { composer, expect, send, test } from "./support/index.js";

const ANSWER = "A **token bucket** allows short bursts.\n\n- It refills evenly\n- It keeps `two` numbers\n\n".repeat(4);
const ROUNDS = 5;
const at = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)].toFixed(1);

test("first load", async ({ page, open, server }) => {
  const network = await page.context().newCDPSession(page);
  await network.send("Network.enable");
  let bytes = 0;
  network.on("Network.loadingFinished", ({ encodedDataLength }) => {
    bytes += encodedDataLength;
  });
  // Over plain HTTP, Chromium takes Brotli only from localhost.
  for (const origin of [server.url, server.url.replace("127.0.0.1", "lan.test")]) {
    // The chat, and one page of each part.
    for (const path of ["/", "/providers", "/runs", "/evals", "/settings"]) {
      await network.send("Network.clearBrowserCache");
      for (const visit of ["first", "second"]) {
        bytes = 0;
        await open(path, origin);
        await page.waitForLoadState("networkidle");
        console.log(`${new URL(origin).hostname}${path}, ${visit} visit: ${(bytes / 1000).toFixed(1)} KB`);
      }
    }
  }
});

for (const messages of [10, 1000]) {
  test(`a chat of ${messages} messages`, async ({ page, open, server, provider }) => {
    test.slow();
    await server.addProvider("Cloud", provider);
    const { id } = await server.api("POST", "chats", { title: "Long" });
    for (let turn = 0; turn < messages; turn++) {
      provider.next().then((reply) => reply.say(ANSWER).end());
      await server.turn(id, `How should I limit the rate of service ${turn}?`);
    }
    await open(`/chats/${id}`);
    await expect(page.locator(".turn").first()).toBeAttached();
    await page.evaluate(() => {
      Object.assign(window, { gaps: [], keys: [] });
      const frame = (before) => requestAnimationFrame((now) => window.gaps.push(now - before) && frame(now));
      requestAnimationFrame(frame);
      const painted = ({ timeStamp }) =>
        requestAnimationFrame(() => setTimeout(() => window.keys.push(performance.now() - timeStamp)));
      addEventListener("keydown", painted);
    });
    const sending = [];
    for (let round = 0; round < ROUNDS; round++) {
      const next = provider.next();
      const began = performance.now();
      await send(page, "And then?");
      const reply = (await next).say(`Round${round} `);
      await page.waitForFunction(
        (word) => [...document.querySelectorAll(".answer")].at(-1).textContent.includes(word),
        `Round${round}`,
      );
      sending.push(performance.now() - began);
      const typing = composer(page).pressSequentially("I type this while the answer streams in", { delay: 60 });
      for (const word of ANSWER.repeat(3).split(/(?<= )/)) {
        reply.say(word);
        await new Promise((resolve) => setTimeout(resolve, 15));
      }
      reply.end();
      await typing;
      await expect(page.locator('[aria-busy="true"]')).toHaveCount(0);
    }
    const { frames, keys } = await page.evaluate(() => ({ frames: window.gaps, keys: window.keys }));
    const spread = (values) => `median ${at(values, 0.5)}, p99 ${at(values, 0.99)}, most ${at(values, 1)}`;
    console.log(
      `${messages}: frames ${spread(frames)}; key to paint ${spread(keys)}; send to first word ${at(sending, 0.5)} ms`,
    );
  });
}
