package textfile

import (
	"strings"
	"testing"
)

func TestToUTF8(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":              "a😀",
		"UTF-8 with a mark":  "\uFEFFa😀",
		"UTF-16LE":           "\xff\xfea\x00\x3d\xd8\x00\xde",
		"UTF-16BE":           "\xfe\xff\x00a\xd8\x3d\xde\x00",
		"UTF-16LE, unmarked": "a\x00\x3d\xd8\x00\xde",
	} {
		if got, err := ToUTF8([]byte(data)); err != nil || string(got) != "a😀" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestToUTF8Refuses(t *testing.T) {
	for data, want := range map[string]string{
		"ab\ncaf\xe9":                   "line 2",
		"ab\n\n\x00":                    "line 3",
		"\xff\xfe\n\x00a":               "line 2",
		"\xff\xfea\x00\x3d\xd8a\x00":    "line 1",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
	} {
		if _, err := ToUTF8([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}
