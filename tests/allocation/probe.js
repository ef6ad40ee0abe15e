// Appended to a page by the tests: clicks the first mention of `y` as a mouse would, and reports what can then be seen.
const highlighted = () => [...document.querySelectorAll("main b, main rect")].filter((element) => {
  const style = getComputedStyle(element);
  return [style.backgroundColor, style.fill].includes("rgb(255, 223, 61)");
});
const report = { before: highlighted().length };
const box = [...document.querySelectorAll("main b")].find((element) => element.textContent === "y")?.getBoundingClientRect();
if (box) document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2).click();
report.highlighted = highlighted().map((element) => element.textContent || element.tagName);
report.story = document.querySelector("footer").innerText.trim();
report.title = document.title;
report.elements = document.querySelectorAll("script, img, [src], link").length;
report.onPath = [...document.querySelectorAll(".code:first-child .heading.path")].map((element) => element.textContent);
report.faults = [...document.querySelectorAll(".code:nth-child(2) .fault")].map((element) => element.textContent);
// As JSON with no character that HTML would escape.
const json = JSON.stringify(report).replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
document.documentElement.textContent = `REPORT${json}REPORT`;
