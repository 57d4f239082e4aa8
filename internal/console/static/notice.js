const notice = document.getElementById("notice");
const confirmationTime = 6000;
let timer;

// say shows a confirmation for a moment. A problem, whose tone is "bad", stays until the next click.
export function say(text, tone = "") {
  [notice.textContent, notice.hidden, notice.className] = [text, !text, tone];
  clearTimeout(timer);
  if (text && !tone) timer = setTimeout(say, confirmationTime, "");
}

document.addEventListener("click", () => notice.matches(".bad") && say(""), { capture: true });
say(notice.textContent);

// offline says that the page shows the past, and why. With "", it is live again.
export function offline(why) {
  const banner = document.getElementById("offline");
  const text = why && `Not live: ${why}`;
  if (banner.textContent !== text) [banner.textContent, banner.hidden] = [text, !why];
  document.body.classList.toggle("offline", Boolean(why));
}

// read returns a response's page, or throws what the page says is wrong.
export async function read(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error((page.getElementById("problem") ?? page.body).textContent.trim());
  return page;
}
