// Package textfile reads text in the encodings that editors and shells save,
// and saves the state that lasts between processes.
package textfile

import (
	"bytes"
	"fmt"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ToUTF8 returns data as UTF-8 without a byte order mark. As kubectl does, it
// takes UTF-8, and UTF-16 that has its mark.
func ToUTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, &EncodingError{bytes.Count(text, []byte("\n")) + 1}
	}
	return text, nil
}

// EncodingError points at the first line that is not text.
type EncodingError struct{ Line int }

func (e *EncodingError) Error() string {
	return fmt.Sprintf("line %d is neither UTF-8 nor UTF-16 text: save the file as UTF-8", e.Line)
}

// LikelyCause names, in brackets, what copying and pasting has left in YAML that
// does not parse. The parser's own phrase does not explain it.
func LikelyCause(text []byte) string {
	for _, c := range []struct{ pattern, cause string }{
		{`(?m)^ *\t`, "indent with spaces, not tabs"},
		{"(?m)^```", "remove the Markdown fence"},
		{`\x{A0}`, "it has a no-break space where a space belongs"},
		{`(?m)^\s*//`, "// begins no comment"},
	} {
		if regexp.MustCompile(c.pattern).Match(text) {
			return " (" + c.cause + ")"
		}
	}
	return ""
}
