package textutil

import "bytes"

// Lines is a writer that passes on each whole line, without its end.
type Lines struct {
	Each func(line string)
	rest []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	l.rest = append(l.rest, p...)
	for {
		line, rest, whole := bytes.Cut(l.rest, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		l.Each(string(line))
		l.rest = rest
	}
}
