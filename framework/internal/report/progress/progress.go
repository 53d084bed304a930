// Package progress tells the user what a run is doing.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/skewwalk/skewwalk/framework/internal/report"
)

const clearLine = "\r\x1b[K"

// Printer writes lines with the time since its start. On a terminal it also
// keeps one live line below them.
type Printer struct {
	mu      sync.Mutex
	out     io.Writer
	width   int
	started time.Time
	live    string
}

// New returns a printer for a stream.
func New(out *os.File) *Printer {
	p := &Printer{out: out, started: time.Now()}
	if IsTerminal(out) {
		p.width, _, _ = term.GetSize(int(out.Fd())) // Without a width, lines stay plain.
	}
	return p
}

// Discard returns a printer that shows nothing.
func Discard() *Printer { return &Printer{out: io.Discard} }

// IsTerminal reports whether a stream is a terminal that takes escape codes.
func IsTerminal(out *os.File) bool {
	return term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
}

// Say prints a line that stays.
func (p *Printer) Say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	_, _ = fmt.Fprintf(p.out, "%6.1fs  %s\n", time.Since(p.started).Seconds(),
		strings.ReplaceAll(report.Plain(text), "\n", "\n         "))
}

// Sayf is Say with a format.
func (p *Printer) Sayf(format string, args ...any) { p.Say(fmt.Sprintf(format, args...)) }

// Live shows a line until the next one. Off a terminal it shows nothing.
func (p *Printer) Live(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	if p.width > 1 && text != "" {
		runes := []rune("         " + strings.ReplaceAll(report.Plain(text), "\n", " "))
		p.live = string(runes[:min(len(runes), p.width-1)])
		_, _ = io.WriteString(p.out, p.live)
	}
}

func (p *Printer) erase() {
	if p.live != "" {
		_, _ = io.WriteString(p.out, clearLine)
		p.live = ""
	}
}
