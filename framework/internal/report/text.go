package report

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/skewwalk/skewwalk/internal/textutil"
)

var (
	escapeSequence = regexp.MustCompile("\x1b\\[[0-9;?]*[ -/]*[@-~]")
	// GitHub's runner trims a line before it looks for "::", and obeys the older
	// "##[" form anywhere in one. Azure's is "##vso[".
	leadingColons = regexp.MustCompile(`(?m)^([\t\pZ\x{FEFF}]*):(:)`)
	hashCommand   = regexp.MustCompile(`##((?:vso)?\[)`)
)

// Plain makes text safe to print: it holds no control character but newline
// and tab, and no line that a CI system would take for a command.
func Plain(text string) string { return escapeCommands(printable(text)) }

func escapeCommands(text string) string {
	return hashCommand.ReplaceAllString(leadingColons.ReplaceAllString(text, "$1: $2"), "## $1")
}

// printable drops what could move a cursor or reorder the text around it.
func printable(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapeSequence.ReplaceAllString(text, "")
	}
	return strings.Map(func(c rune) rune {
		switch {
		case c == '\n' || c == '\t' || ' ' <= c && c <= '~':
			return c
		case unicode.In(c, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return -1
		}
		return c
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// elide cuts the middle out of text, because names differ at both ends.
func elide(text string, limit int) string {
	if width(text) <= limit {
		return text
	}
	runes, half := []rune(text), (limit-3)/2
	return string(runes[:limit-3-half]) + "..." + string(runes[len(runes)-half:])
}

func width(text string) int { return utf8.RuneCountInString(text) }

func pad(text string, to int) string { return text + strings.Repeat(" ", max(0, to-width(text))) }

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// firstFew lists names on one line, and counts those beyond most.
func firstFew(names []string, most int) string {
	var parts []string
	for _, name := range textutil.FirstFew(names, most) {
		parts = append(parts, elide(oneLine(name), 300))
	}
	return strings.Join(parts, "; ")
}

func head[T any](list []T, most int) []T { return list[:min(len(list), most)] }

func duration(seconds float64) string {
	if seconds < 100 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}
