// Starts the frontend. This is a file because the content security policy allows no inline script.
import start from "./app.js";

const notice = document.getElementById("booting");
try {
  await start();
  notice?.remove();
} catch (error) {
  notice?.replaceChildren("Waypost could not be loaded. Reload the page to try again.");
  throw error;
}
