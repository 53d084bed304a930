package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

var (
	startsLikeJSON = regexp.MustCompile(`^\s*[\[{]`)
	errJSONSyntax  = errors.New("invalid JSON")
	// quotedCharacter is the one piece of input in encoding/json's syntax errors.
	quotedCharacter = regexp.MustCompile(` '.+'( |$)`)
)

// lineCounter turns rising offsets into lines without reading any byte twice.
type lineCounter struct {
	text          []byte
	offset, ended int
}

// next returns the line of the first value at or after offset.
func (c *lineCounter) next(offset int64) int {
	at := len(c.text) - len(bytes.TrimLeft(c.text[min(int(offset), len(c.text)):], ", \t\n"))
	if at > c.offset {
		c.ended += bytes.Count(c.text[c.offset:at], []byte("\n"))
		c.offset = at
	}
	return c.ended + 1
}

// parseJSON reads values one after another, as jq prints them.
func parseJSON(text []byte) ([]document, *lineError) {
	var documents []document
	decoder, lines := json.NewDecoder(bytes.NewReader(text)), &lineCounter{text: text}
	for {
		doc := document{line: lines.next(decoder.InputOffset())}
		start := int64(lines.offset)
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, jsonProblem(text, start, lines)
		}
		if err := kubejson.Unmarshal(raw, &doc.value); err != nil {
			return nil, &lineError{doc.line, errors.New("a number is too large")}
		}
		if deeperThan(doc.value, MaxDepth) {
			return nil, &lineError{doc.line, errTooDeep}
		}
		for _, offset := range itemOffsets(raw) {
			doc.itemLines = append(doc.itemLines, lines.next(start+offset))
		}
		if doc.value != nil {
			documents = append(documents, doc)
		}
	}
}

// jsonProblem scans the broken value again, since a Decoder's offsets drift in a stream.
func jsonProblem(text []byte, start int64, lines *lineCounter) *lineError {
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(text[start:], new(json.RawMessage)), &syntax) {
		return &lineError{lines.next(start), errJSONSyntax}
	}
	line := lines.next(start) + bytes.Count(text[start:start+max(0, syntax.Offset-1)], []byte("\n"))
	if strings.Contains(syntax.Error(), "exceeded max depth") {
		return &lineError{line, errTooDeep}
	}
	return &lineError{line, fmt.Errorf("%w: %s", errJSONSyntax, quotedCharacter.ReplaceAllString(syntax.Error(), " "))}
}

// itemOffsets finds the elements of an array, or of an object's "items", in valid JSON.
func itemOffsets(raw []byte) []int64 {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	skip := func() bool { return decoder.Decode(new(json.RawMessage)) == nil }
	opening, _ := decoder.Token()
	for opening == json.Delim('{') && decoder.More() {
		key, _ := decoder.Token()
		if key == "items" {
			opening, _ = decoder.Token()
			break
		} else if !skip() {
			return nil
		}
	}
	var offsets []int64
	for opening == json.Delim('[') && decoder.More() {
		offsets = append(offsets, decoder.InputOffset())
		if !skip() {
			return nil
		}
	}
	return offsets
}

func deeperThan(value any, levels int) bool {
	if levels < 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if deeperThan(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if deeperThan(child, levels-1) {
				return true
			}
		}
	}
	return false
}
