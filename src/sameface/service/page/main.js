import "./photo-slot.js";
import "./verdict-view.js";

const LISTED_PEOPLE = 200;
const element = (id) => document.getElementById(id);
const [first, second, visitor, verdict, galleryVerdict, name, fmr] =
  ["first", "second", "visitor", "verdict", "gallery-verdict", "name", "fmr"].map(element);

async function call(path, fields, method = fields ? "POST" : "GET") {
  const body = fields && new FormData();
  for (const [key, value] of Object.entries(fields ?? {})) if (value !== "") body.append(key, value);
  const headers = element("key").value ? { Authorization: `Bearer ${element("key").value}` } : {};
  const response = await fetch(path, { method, body, headers });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function compare() {
  if (!first.file || !second.file) return;
  verdict.follow(
    () => call("verify", { a: first.file, b: second.file, fmr: fmr.value, crops: true }),
    (answer) => {
      verdict.show(answer, "Same person", "No match");
      first.show(answer.faces[0]);
      second.show(answer.faces[1]);
    },
  );
}

function askGallery(path, fields, then) {
  galleryVerdict.follow(() => {
    if (!visitor.file) throw new Error("Add a photo first.");
    if (fields.name?.trim() === "") throw new Error("Type a name first.");
    return call(path, fields);
  }, then);
}

function check(path, fields) {
  askGallery(path, { ...fields, photo: visitor.file, fmr: fmr.value, crops: true }, (answer) => {
    galleryVerdict.show(answer, answer.name ?? fields.name, fields.name ? "No match" : "A stranger");
    visitor.show(answer.faces[0]);
  });
}

function forget(person) {
  if (!confirm(`Erase ${person} from the gallery?`)) return;
  galleryVerdict.follow(
    () => call(`people?${new URLSearchParams({ name: person })}`, undefined, "DELETE"),
    () => {
      galleryVerdict.say("Forgotten", `${person} is erased.`);
      name.focus();
      listPeople();
    },
  );
}

async function listPeople() {
  const people = Object.entries(await call("people").catch(() => ({})));
  const wanted = people.length > LISTED_PEOPLE ? people.filter(([person]) => person.includes(name.value)) : people;
  const rows = wanted.slice(0, LISTED_PEOPLE).map(([person, count]) => {
    const row = document.createElement("li");
    const button = Object.assign(document.createElement("button"), { textContent: "Forget", ariaLabel: `Forget ${person}` });
    button.onclick = () => forget(person);
    row.append(`${person} (${count})`, button);
    return row;
  });
  element("people").replaceChildren(...rows);
}

function offerRates(health) {
  const supported = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6].filter((rate) => health.lowest_fmr && rate >= health.lowest_fmr * 0.999);
  const label = (rate) => `1 time in ${Math.round(1 / rate).toLocaleString("en")}`;
  const own = new Option(health.fmr ? label(health.fmr) : "as the fixed threshold allows", "", true, true);
  const options = supported.map((rate) => (rate === health.fmr ? own : new Option(label(rate), rate)));
  fmr.append(...(options.includes(own) ? options : [own, ...options]));
  fmr.value = "";
}

for (const slot of [first, second]) slot.addEventListener("photo", compare);
visitor.addEventListener("photo", () => galleryVerdict.reset());
fmr.onchange = compare;
element("check").onclick = () => check("verify-as", { name: name.value });
element("identify").onclick = () => check("identify", {});
element("enroll").onclick = () =>
  askGallery("enroll", { name: name.value, photos: visitor.file }, (answer) => {
    galleryVerdict.say("Enrolled", `${answer.name} now has ${answer.total} in the gallery.`, true);
    listPeople();
  });

const health = await call("health");
offerRates(health);
element("key-field").hidden = !health.needs_key;
element("gallery").hidden = !health.gallery;
element("no-gallery").hidden = health.gallery;
element("key").onchange = () => {
  compare();
  if (health.gallery) listPeople();
};
name.onchange = () => element("people").childElementCount === LISTED_PEOPLE && listPeople();
if (health.gallery && !health.needs_key) listPeople();
