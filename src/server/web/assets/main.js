import { newChat, startChat } from "./chat.js";
import { editSettings } from "./dialogs.js";
import { byId } from "./dom.js";
import { startLive } from "./live.js";

// A narrow screen shows one view at a time.
const viewButtons = document.querySelectorAll(".views button");

function showView(view) {
  document.body.dataset.view = view;
  for (const button of viewButtons) button.setAttribute("aria-pressed", button.dataset.view === view);
}

for (const button of viewButtons) button.addEventListener("click", () => showView(button.dataset.view));
byId("open-settings").addEventListener("click", editSettings);
byId("new-chat").addEventListener("click", () => {
  showView("chat");
  newChat();
});
startChat();
startLive();
