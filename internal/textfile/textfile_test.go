package textfile

import (
	"strings"
	"testing"
)

func TestToUTF8(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":             "a😀",
		"UTF-8 with a mark": "\uFEFFa😀",
		"UTF-16LE":          "\xff\xfea\x00\x3d\xd8\x00\xde",
		"UTF-16BE":          "\xfe\xff\x00a\xd8\x3d\xde\x00",
	} {
		if got, err := ToUTF8([]byte(data)); err != nil || string(got) != "a😀" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestACodePageIsRefusedWithItsLine(t *testing.T) {
	if _, err := ToUTF8([]byte("ab\ncaf\xe9\n")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
