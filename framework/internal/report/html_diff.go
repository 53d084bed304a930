package report

import (
	"regexp"
	"slices"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

// markedLine is a line of a diff, cut where the words that differ begin and end.
type markedLine struct {
	Added bool
	Parts []part
}

type part struct {
	Text    string
	Differs bool
}

var word = regexp.MustCompile(`[\pL\pN_-]+`)

// markWords marks the words that a line's counterpart lacks. Lines have
// counterparts only if as many are removed as added.
func markWords(diff []diffLine) []markedLine {
	texts := make([]string, len(diff))
	for n, line := range diff {
		texts[n] = printable(textutil.Shorten(line.Text, terminalText))
	}
	half := slices.IndexFunc(diff, func(line diffLine) bool { return line.Sign == "+" })
	marked := make([]markedLine, len(diff))
	for n, line := range diff {
		marked[n] = markedLine{line.Sign == "+", []part{{Text: texts[n]}}}
		if 2*half == len(diff) {
			marked[n].Parts = cutAtNewWords(texts[n], texts[(n+half)%len(diff)])
		}
	}
	return marked
}

func cutAtNewWords(text, other string) []part {
	known := map[string]bool{"-": true} // The line's sign.
	for _, w := range word.FindAllString(other, -1) {
		known[w] = true
	}
	var parts []part
	done, shared := 0, false
	for _, at := range word.FindAllStringIndex(text, -1) {
		w := text[at[0]:at[1]]
		if known[w] {
			shared = shared || w != "-"
			continue
		}
		parts, done = append(parts, part{Text: text[done:at[0]]}, part{w, true}), at[1]
	}
	if !shared { // To mark every word would point at none.
		return []part{{Text: text}}
	}
	return append(parts, part{Text: text[done:]})
}
