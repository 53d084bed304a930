package report

import (
	"io"
	"strings"
)

type runPage struct {
	page
	Error    string
	Facts    []fact
	Findings []findingList
	Limits   folded[fact]
	Warnings folded[Warning]
	Grid     gridView
	Timeline timeline
}

// folded is a list whose end opens on a click.
type folded[T any] struct{ Shown, Rest []T }

func foldAfter[T any](most int, list []T) folded[T] {
	return folded[T]{head(list, most), list[min(most, len(list)):]}
}

// findingList is the findings of one kind. Beyond counts those that only the grid has.
type findingList struct {
	folded[findingView]
	Kind   FindingKind
	Beyond int
}

type findingView struct {
	Finding
	Title, Names, Where, Reproduce string
	Why                            *Explanation
	Diff                           []markedLine
	// Touched has each subject with its place, if there are several.
	Touched string
	// History is what happened to its objects in that stage.
	History []event
	Detail  int
}

func (r *Report) writeHTML(w io.Writer) error {
	p := runPage{
		page:  page{Title: r.label(), Verdict: r.Verdict, Headline: r.headline(), Tally: r.covered() + " " + r.tally()},
		Error: r.Error, Facts: r.facts(), Limits: foldAfter(6, r.limits()), Warnings: foldAfter(10, r.openWarnings()), Timeline: r.timeline(),
	}
	details, shown := p.addGrid(r), r.shownFindings()
	for _, kind := range findingKinds() {
		list := findingList{Kind: kind}
		var views []findingView
		for n, f := range shown {
			switch {
			case f.Kind != kind:
			case len(views) == htmlFindings:
				list.Beyond++
			default:
				views = append(views, r.viewOf(f, n == 0, details[f.first]))
			}
		}
		list.folded = foldAfter(5, views)
		p.Findings = append(p.Findings, list)
	}
	return render(w, "run", p)
}

func (r *Report) viewOf(f Finding, isFirst bool, detail int) findingView {
	view := findingView{Finding: f, Title: r.titleOf(f), Names: f.names(3), Where: firstFew(f.Places, 3), Why: r.explanationOf(f), Detail: detail}
	if isFirst {
		view.Reproduce = r.reproduce(f)
	}
	if f.change != nil {
		view.Diff = markWords(f.change.diffLines(100))
	} else if f.Kind != Unchecked {
		view.History = r.historyOf(f)
	}
	if len(f.Subjects) > 1 {
		lines := make([]string, len(f.Subjects))
		for n, title := range f.Subjects {
			lines[n] = title + inBrackets(r.subject(title).Place())
		}
		view.Touched = strings.Join(lines, "\n")
	}
	return view
}
