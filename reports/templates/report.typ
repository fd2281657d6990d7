#let report = json(bytes(sys.inputs.content))
#let (faint, accent, wash) = ("#5b6472", "#0068a3", "#f4f6f8").map(rgb)
#let (bad, bad-wash) = ("#b3261e", "#fdeeec").map(rgb)

// Long names and addresses that have no hyphen or slash either are given places to break.
#let breakable(words) = words.replace(
  regex("[^\\s/-]{32,}"),
  word => word.text.clusters().join(sym.zws),
)

#let grouped(number) = {
  let digits = str(number).clusters().rev().chunks(3).map(chunk => chunk.rev().join())
  digits.rev().join(",")
}

#set document(title: report.title, date: none)
#set page(paper: "a4", margin: (x: 2cm, top: 1.8cm, bottom: 2cm), numbering: "1")
#set text(size: 10.5pt, fill: rgb("#1f2937"), number-type: "lining")
#set heading(numbering: "1.1")
#set math.equation(numbering: "(1)")
#show heading: set block(above: 1.5em, below: 0.8em)
#show regex("[kMG]?bit/s"): box
#show link: set text(fill: accent)
#show outline.entry.where(level: 1): set block(above: 0.9em)
#show outline.entry.where(level: 1): set text(weight: "bold")
#set figure.caption(separator: [. ])
#show figure: set block(spacing: 1.4em)
#show figure.caption: caption => block(width: 100%, align(left, text(size: 9pt, fill: faint, caption)))
#show figure.where(kind: table): set figure.caption(position: top)
#show figure.caption.where(kind: table): set block(sticky: true)

// A cell's second line is an aside to its first.
#let cell(words, anchor: "") = {
  let (first, ..rest) = words.split("\n")
  if anchor == "" { breakable(first) } else { link(label(anchor), breakable(first)) }
  if rest.len() > 0 { linebreak() + text(size: 0.9em, fill: faint, breakable(rest.join(" "))) }
}

#let rows(part) = {
  let (rows, anchors, caption) = (part.rows, (), breakable(part.caption))
  let verdicts = if part.browsing == none { () } else { part.browsing.verdicts }
  let fails(at) = verdicts.at(at, default: none) == "fails"
  if part.browsing != none {
    let (total, source, printed_rows) = part.browsing
    let places = if type(printed_rows) == array { printed_rows } else {
      range(calc.min(rows.len(), printed_rows))
    }
    rows = places.map(at => rows.at(at))
    anchors = places.map(at => part.browsing.anchors.at(at, default: ""))
    if rows.len() < total {
      caption += " " + grouped(rows.len()) + " of " + grouped(total) + " are shown; the "
      caption += source + " table has them all."
    }
  }
  let cells = rows.enumerate().map(((at, row)) => (
    cell(row.first(), anchor: anchors.at(at, default: "")),
    ..row.slice(1, -1).map(cell),
    if fails(at) { text(fill: bad, weight: "bold", cell(row.last())) } else { cell(row.last()) },
  ))
  let body = {
    set text(size: 8.5pt)
    set table.cell(breakable: false)
    table(
      columns: part.columns.map(column => {
        if column.is_number or column.share == 0 { auto } else { column.share * 1fr }
      }),
      align: part.columns.map(column => if column.is_number { right } else { left }),
      stroke: (_, row) => (bottom: if row == 0 { 0.6pt } else { 0.3pt + luma(210) }),
      fill: (_, row) => if row > 0 and fails(row - 1) { bad-wash },
      inset: (x: 4.5pt, y: 4pt),
      table.header(..part.columns.map(column => strong(column.title))),
      ..cells.flatten(),
    )
  }
  // Only a long table may go on over the page.
  show figure: set block(breakable: rows.len() > 12)
  figure(body, caption: caption)
}

#let lead(item) = block(
  fill: wash, stroke: (left: 2pt + accent), inset: 8pt, width: 100%, spacing: 0.7em, breakable: false,
  {
    strong(breakable(item.title))
    for words in (item.text, item.advice).filter(words => words != "") {
      linebreak() + breakable(words)
    }
    [ ] + link(label(item.anchor), breakable(item.link))
  },
)

#let findings(items) = grid(
  columns: (auto, 1fr),
  gutter: 1.1em,
  ..items
    .map(item => (strong(cell(item.topic, anchor: item.anchor)), breakable(item.text)))
    .flatten(),
)

#let facts(items) = block(fill: wash, inset: 7pt, radius: 2pt, width: 100%, sticky: true, grid(
  columns: items.len(),
  column-gutter: 1fr,
  row-gutter: 0.45em,
  ..items.map(item => text(size: 8pt, fill: faint, item.first())),
  ..items.map(item => strong(item.last())),
))

// At its own width, unless it would then not fit on a page.
#let picture(name) = layout(room => {
  let drawn = image.with(sys.inputs.figures + "/" + name + ".pdf")
  let width = calc.min(room.width, report.figure_width_inches * 1in)
  if measure(drawn(width: width)).height > 23cm { drawn(height: 23cm) } else { drawn(width: width) }
})

#let shown(part) = if part.kind == "heading" {
  if part.starts_page { pagebreak(weak: true) }
  [#heading(level: part.level, breakable(part.text))#label(part.anchor)]
} else if part.kind == "paragraph" {
  par(breakable(part.text))
} else if part.kind == "references" {
  enum(numbering: "[1]", ..part.items)
} else if part.kind == "leads" {
  part.items.map(lead).join()
} else if part.kind == "findings" {
  findings(part.items)
} else if part.kind == "facts" {
  facts(part.items)
} else if part.kind == "equation" {
  math.equation(block: true, alt: part.words, eval(part.formula, mode: "math"))
} else if part.kind == "listing" {
  block(fill: wash, inset: 7pt, width: 100%, text(size: 9pt, raw(breakable(part.text))))
} else if part.kind == "figure" {
  [#figure(picture(part.name), kind: image, caption: breakable(part.caption))#label("figure-" + part.name)]
} else if part.kind == "table" and (part.browsing == none or part.browsing.printed_rows != 0) {
  rows(part)
}

#text(size: 22pt, weight: "bold", breakable(report.title))
#linebreak()
#text(fill: faint, report.subtitle)

#for (at, part) in report.blocks.enumerate() {
  // A sentence stays on the page of the equation or the listing that it introduces.
  let next = report.blocks.at(at + 1, default: (kind: none))
  if next.kind in ("equation", "listing") { block(sticky: true, shown(part)) } else { shown(part) }
  if part.kind == "findings" {
    let headings = report.blocks.filter(part => part.kind == "heading").len()
    block(breakable: headings > 45, above: 2em, outline(depth: 2))
  }
}
