package textutil

import (
	"strings"
	"testing"
)

func TestLongListsAreCounted(t *testing.T) {
	for words, want := range map[string][2]string{
		"":          {"", ""},
		"a":         {"a", "a"},
		"a b c":     {"a, b and c", "a;b;c"},
		"a b c d e": {"a, b, c and 2 more", "a;b;c;and 2 more"},
	} {
		items := strings.Fields(words)
		got := [2]string{Sentence(items, 3), strings.Join(FirstFew(items, 3), ";")}
		if got != want || strings.Join(items, " ") != words {
			t.Errorf("%q gives %q and leaves %q, want %q", words, got, items, want)
		}
	}
}
