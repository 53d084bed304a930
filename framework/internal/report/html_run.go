package report

import (
	"io"
	"strings"
)

type runPage struct {
	page
	Error      string
	Facts      []fact
	Causes     folded[causeView]
	MoreCauses int
	Changes    folded[changeView]
	NotChecked folded[fact]
	Warnings   folded[Warning]
	Grid       gridView
	Timeline   timeline
}

// folded is a list whose end opens on a click.
type folded[T any] struct{ Shown, Rest []T }

func foldAfter[T any](most int, list []T) folded[T] {
	return folded[T]{head(list, most), list[min(most, len(list)):]}
}

type causeView struct {
	Title, When, Names, Places, Message, Reproduce string
	Why                                            *Explanation
	// History is what happened to its objects in that stage.
	History []event
	Detail  int
}

type changeView struct {
	Change
	When, Place string
	Diff        []markedLine
	// Touched has each subject with its place, if there are several.
	Touched string
}

func (r *Report) writeHTML(w io.Writer) error {
	p := runPage{
		page:  page{Title: r.label(), Verdict: r.Verdict, Headline: r.headline(), Tally: r.tally()},
		Error: r.Error, Facts: r.facts(), Changes: foldAfter(5, r.changeViews()), NotChecked: foldAfter(6, r.notChecked()),
		Warnings: foldAfter(10, r.distinctWarnings()),
	}
	details := p.addGrid(r)
	causes := r.causes()
	p.MoreCauses, p.Timeline = max(0, len(causes)-htmlCauses), r.timeline(causes)
	var views []causeView
	for n, c := range head(causes, htmlCauses) {
		view := causeView{
			Title: "Also failed", When: c.when(), Names: c.names(), Places: r.places(c.subjects()), Message: c.results[0].Message,
			History: r.historyOf(c), Detail: details[c.results[0]],
		}
		if n == 0 {
			view.Title, view.Reproduce, view.Why = "First failure", r.FirstFailure.Reproduce, r.Explanation
		}
		views = append(views, view)
	}
	p.Causes = foldAfter(1, views)
	return render(w, "run", p)
}

func (r *Report) changeViews() []changeView {
	var views []changeView
	for _, c := range r.Changes {
		view := changeView{Change: c, When: r.whenOf(c), Place: r.places([]string{c.Subject}), Diff: markWords(c.diffLines(100))}
		if len(c.Subjects) > 1 {
			lines := make([]string, len(c.Subjects))
			for n, title := range c.Subjects {
				lines[n] = title + inBrackets(r.subject(title).place())
			}
			view.Touched = strings.Join(lines, "\n")
		}
		views = append(views, view)
	}
	return views
}
