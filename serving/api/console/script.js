// The key stays in this variable. Text from the API is only ever set as text, never as markup.
let key = "";
const byId = (id) => document.getElementById(id);
const NOT_PUBLIC = "Readers do not see it: it is withdrawn or not yet published.";
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${key}` };
  const response = await fetch(`/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// An event handler that runs `action`, and shows the message that it returns or throws.
const handler = (action) => async (event) => {
  event?.preventDefault();
  try {
    const message = await action(event);
    if (event) byId("message").textContent = message ?? "";
  } catch (error) {
    byId("message").textContent = error.message;
  }
};

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function row(title, detail, actions = {}) {
  const item = element("li", "");
  item.append(element("strong", title), element("span", detail, "detail"));
  for (const [label, action] of Object.entries(actions)) {
    item.append(Object.assign(element("button", label), { onclick: handler(action) }));
  }
  return item;
}

function articleRow(article, detail) {
  const facts = [detail, article.category, article.id, article.url].filter(Boolean).join(" · ");
  return row(article.title, facts, {
    "Pin first": () => pin(article.id, 1),
    Withdraw: () => withdraw(article.id, article.title),
  });
}

async function setPins(keep, added = []) {
  const { pins } = await call("GET", "pins");
  const kept = pins.filter(keep).map(({ article, position, until }) => ({ article, position, until }));
  const answer = await call("PUT", "pins", { pins: [...kept, ...added] });
  await showLists();
  return answer.pins;
}

async function pin(article, position) {
  const { pins } = await call("GET", "pins");
  const replaced = pins.find((each) => each.position === position && each.article !== article);
  if (replaced && !confirm(`Unpin “${replaced.title}” from position ${position}?`)) return "";
  const kept = (each) => each.article !== article && each.position !== position;
  const added = (await setPins(kept, [{ article, position }])).find((each) => each.article === article);
  return `Pinned “${added.title}” at position ${position}.${added.public ? "" : ` ${NOT_PUBLIC}`}`;
}

async function withdraw(id, title = id) {
  if (!confirm(`Withdraw “${title}” from every list?`)) return "";
  const { unknown } = await call("POST", "withdraw", { ids: [id] });
  await showLists();
  return unknown.length ? `There is no article ${id}. It stays out if it arrives.` : `Withdrew ${id}.`;
}

async function restore(id) {
  const answer = await call("POST", "restore", { ids: [id] });
  await showLists();
  return answer.not_withdrawn.length ? `${id} was not withdrawn.` : `Restored ${id}.`;
}

async function showRising() {
  const { articles } = await call("GET", "rising");
  const readers = (each) => `${counted(each.readers_10m, "reader")} in 10 minutes, ${each.readers_1h} in an hour`;
  byId("rising").replaceChildren(...articles.map((each) => articleRow(each, readers(each))));
}

async function showPreview() {
  const reply = await call("POST", "recommend", { user: byId("reader").value });
  byId("preview-model").textContent = reply.fallback
    ? "The model is not answering, so readers get the trending list."
    : `From ${reply.model}, version ${reply.version}.`;
  byId("preview").replaceChildren(...reply.items.map((each) => articleRow(each, each.reason)));
}

async function showPins() {
  const { pins } = await call("GET", "pins");
  const rows = pins.map((pin) => {
    const until = pin.until ? `, until ${new Date(pin.until).toLocaleString()}` : "";
    const detail = `Position ${pin.position}${until}. ${pin.public ? "" : NOT_PUBLIC}`;
    const unpin = () => setPins((each) => each.article !== pin.article).then(() => "Unpinned.");
    return row(pin.title, detail, { Unpin: unpin });
  });
  byId("pins").replaceChildren(...rows);
}

async function showWithdrawn() {
  const { articles } = await call("GET", "withdrawn");
  const rows = articles.map(({ id, title }) => row(title, `Withdrawn · ${id}`, { Restore: () => restore(id) }));
  byId("withdrawn").replaceChildren(...rows);
}

async function showExperiment() {
  const { models } = await call("GET", "experiment");
  const rows = models.map(({ model, click_rate, interval, readers, shown }) => {
    const range = interval ? `95% interval ${interval.map(percent).join(" to ")}` : "no interval yet";
    return row(`${model}: ${percent(click_rate)}`, `${range} · ${counted(readers, "reader")}, ${counted(shown, "place")}`);
  });
  byId("experiment").replaceChildren(...rows);
}

async function showLists() {
  await showRising(); // First, since the site key could fetch the preview.
  await Promise.all([showPreview(), showPins(), showWithdrawn()]);
}

byId("sign-in").onsubmit = handler(async () => {
  key = byId("key").value.trim();
  await showLists();
  byId("sign-in").hidden = true;
  document.querySelector("main").hidden = false;
  setInterval(handler(showRising), 15000);
  await showExperiment();
});
byId("preview-form").onsubmit = handler(showPreview);
byId("edit-form").onsubmit = handler((event) => {
  const id = byId("article").value;
  const actions = { pin: () => pin(id, Number(byId("position").value)), withdraw, restore };
  return actions[event.submitter.value](id);
});
