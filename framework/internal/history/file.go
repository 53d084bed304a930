package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// File is the history's name in a run's folder.
const File = "history.jsonl"

// line is one line of the file.
type line struct {
	Event  *Event  `json:"event,omitempty"`
	Effect *Effect `json:"effect,omitempty"`
}

// Save appends to a file what has been added since the last call. Every value
// and log in it first passes through scrub.
func (l *Log) Save(path string, scrub func(string) string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	added := l.Take()
	var errs []error
	for _, effect := range added.Effects {
		effect.By = scrub(effect.By)
		errs = append(errs, encoder.Encode(line{Effect: &effect}))
	}
	for _, event := range added.Events {
		errs = append(errs, encoder.Encode(line{Event: new(event.scrubbed(scrub))}))
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	return errors.Join(append(errs, err, file.Close())...)
}

func (e Event) scrubbed(scrub func(string) string) Event {
	if e.Exit != nil {
		e.Exit = new(*e.Exit)
		e.Exit.LastLines = scrub(e.Exit.LastLines)
	}
	if e.Write != nil {
		e.Write = new(*e.Write)
		e.Write.Changes = slices.Clone(e.Write.Changes)
		for n, change := range e.Write.Changes {
			e.Write.Changes[n].Before, e.Write.Changes[n].After = scrub(change.Before), scrub(change.After)
		}
	}
	return e
}

// Open returns a log that continues the one in a file, if that exists.
func Open(path string) (*Log, error) {
	l := &Log{}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var read line
		if err := decoder.Decode(&read); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		if read.Event != nil {
			l.history.Events = append(l.history.Events, *read.Event)
		}
		if read.Effect != nil {
			l.history.Effects = append(l.history.Effects, *read.Effect)
		}
	}
	l.Take()
	return l, nil
}
