// What the whole page has: its theme, pictures that enlarge, and links to frames.

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// Shows a Moment of content.py in a chart.
function frameButton(chart, moment, text) {
  const figure = document.getElementById(`figure-${chart}`);
  const onclick = () => figure.dispatchEvent(new CustomEvent("point", { detail: moment }));
  return element("button", { className: "frame", title: "Show it in the plot", onclick }, text);
}

for (const text of document.querySelectorAll("p[data-moments]")) {
  const buttons = JSON.parse(text.dataset.moments).map((moment) =>
    frameButton(text.dataset.chart, moment, `frame ${moment.frame}`),
  );
  text.append(element("small", { className: "frames" }, "Show in the plot:", ...buttons));
}

for (const picture of document.querySelectorAll(".picture img")) {
  picture.onclick = () => picture.classList.toggle("enlarged");
}

const root = document.documentElement;
const switchTheme = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
};
const title = "Switch between light and dark";
document
  .querySelector("header")
  .append(element("button", { className: "theme", title, ariaLabel: title, onclick: switchTheme }, "◐"));
