// A table that is wider than the page shows each row as a card, with the headings in its cells.
function fitTables() {
  for (const table of document.querySelectorAll(".md-typeset table:has(> thead)")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
    delete table.dataset.cards;
    const room = table.closest(".md-typeset").clientWidth;
    if (table.tHead.rows[0].offsetWidth > room + 1) table.dataset.cards = "";
  }
}
document$.subscribe(fitTables);
addEventListener("resize", fitTables);
