// Package textutil shortens and quotes text for messages.
package textutil

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

const (
	tailBytes    = 256 << 10
	maxLineBytes = 600
)

// LastLines returns the last n lines of text, each cut to a readable length.
func LastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		lines[i] = Shorten(line, maxLineBytes)
	}
	return strings.Join(lines, "\n")
}

// FileEnd returns the end of a file, starting no earlier than offset. For use
// in error messages, it returns the reason as text when it cannot read.
func FileEnd(path string, offset int64) string {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil {
		offset = max(offset, info.Size()-tailBytes)
	}
	data, err := io.ReadAll(io.NewSectionReader(file, offset, tailBytes))
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data)
}

var fatalLine = regexp.MustCompile(`(?m)^(Error: |error: |panic: |unknown flag|F\d{4} |E\d{4} .*"command failed").*$`)

// LogEnd returns the last lines of a log. A usage text or a stack dump can push
// the cause far from the end, so the last fatal line comes first if it is not
// among them.
func LogEnd(log string) string {
	end := LastLines(log, 15)
	if strings.TrimSpace(end) == "" {
		return "(it printed nothing)"
	}
	if found := fatalLine.FindAllString(log, -1); len(found) > 0 {
		if cause := Shorten(found[len(found)-1], maxLineBytes); !strings.Contains(end, cause) {
			return cause + "\n...\n" + end
		}
	}
	return end
}

// Shorten cuts text to about limit bytes and marks the cut.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// Indent puts prefix before every line.
func Indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix)
}

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// ShellQuote returns word as one word of a POSIX shell command.
func ShellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
