package textutil

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	usage := strings.Repeat("  --flag\n", 14) + "  --last"
	for _, c := range []struct{ got, want string }{
		{LastLines("a\nb\nc\n\n", 2), "b\nc"},
		{LastLines("a", 5), "a"},
		{LastLines(strings.Repeat("x", 700), 1), strings.Repeat("x", 600) + "..."},
		{Shorten("aé", 2), "a..."},
		{Shorten("aé", 3), "aé"},
		{Indent("a\nb\n", "> "), "> a\n> b"},
		{LogEnd(" \n"), "(it printed nothing)"},
		{LogEnd("start\npanic: x\n"), "start\npanic: x"},
		{LogEnd("Error: unknown flag: --old\n" + usage), "Error: unknown flag: --old\n...\n" + usage},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestFileEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if got := FileEnd(path, 0); !strings.HasPrefix(got, "(no log: ") {
		t.Errorf("a missing file gave %q", got)
	}
	if err := os.WriteFile(path, []byte(strings.Repeat("x", tailBytes)+"end"), 0o644); err != nil {
		t.Fatal(err)
	}
	for offset, want := range map[int64]string{0: strings.Repeat("x", tailBytes-3) + "end", tailBytes: "end", 2 * tailBytes: ""} {
		if got := FileEnd(path, offset); got != want {
			t.Errorf("from %d: %d bytes, want %d", offset, len(got), len(want))
		}
	}
}

func TestAShellReadsAQuotedWordBack(t *testing.T) {
	for _, word := range []string{"", "1.34/kube-apiserver", "a && !b", "it's", "$HOME `pwd` \\ \"", "*", "~", "a\n", "#"} {
		out, err := exec.Command("/bin/sh", "-c", "printf '[%s]' "+ShellQuote(word)+" end").Output()
		if err != nil || string(out) != "["+word+"][end]" {
			t.Errorf("%q came back as %q (%v)", word, out, err)
		}
	}
}
