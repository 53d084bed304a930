package textutil

import (
	"fmt"
	"strings"
)

// FirstFew returns at most that many items, and then "and N more" for any others.
func FirstFew(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// Sentence joins words as "a, b and c", and counts those beyond the first few.
func Sentence(words []string, most int) string {
	last := len(words) - 1
	switch {
	case last < 1:
		return strings.Join(words, "")
	case last >= most:
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
