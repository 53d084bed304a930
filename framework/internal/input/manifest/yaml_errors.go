package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	kubeyaml "sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/internal/textfile"
)

var (
	// The libraries' messages that have a line are fixed phrases, safe to show.
	locatedError  = regexp.MustCompile(`^yaml: line (\d+): (.*)$`)
	unknownAnchor = regexp.MustCompile(`^yaml: unknown anchor '(.*)' referenced$`)
	// The parser counts lines from 0, and the scanner from 1.
	parserError = regexp.MustCompile(`^did not find expected (key|'-' indicator|node content|',' or|<document start>)|` +
		`^found undefined tag handle`)
	// For these, where the construct began says more than where it was noticed.
	unclosedError    = regexp.MustCompile(`^(could not find expected ':'|found unexpected end of stream|did not find expected ',' or)`)
	templateAction   = regexp.MustCompile(`^[^"'#]*\{[{%]`)
	controlCharacter = regexp.MustCompile(`[\x00-\x08\x0B-\x1F\x7F-\x{84}\x{86}-\x{9F}\x{FFFE}\x{FFFF}]`)
)

var crowdedSeparator = regexp.MustCompile(`(?m)^---[ \t]*[^\s#]`)

// separatorProblem stands in for the reader's only error, whose text quotes the line.
func separatorProblem(text []byte) *lineError {
	line := 1
	at := crowdedSeparator.FindIndex(text)
	if at != nil {
		line += bytes.Count(text[:at[0]], []byte("\n"))
	}
	return &lineError{line, errors.New("invalid YAML: kubectl takes only a comment after ---: begin a new line")}
}

func (c chunk) syntaxProblem(err error) *lineError {
	lines := bytes.Split(bytes.TrimRight(c.text, "\n"), []byte("\n"))
	at := func(line int, err error) *lineError { return &lineError{c.fileLine(min(line, len(lines))), err} }
	m := unknownAnchor.FindStringSubmatch(err.Error())
	if m != nil {
		line := slices.IndexFunc(lines, func(l []byte) bool { return bytes.Contains(l, []byte("*"+m[1])) }) + 1
		return at(line, errors.New("invalid YAML: an alias has no anchor; quote a value that begins with *"))
	}
	line, phrase := locate(err)
	switch {
	case strings.Contains(err.Error(), "exceeded max depth"):
		return at(line, errTooDeep)
	case bytes.IndexByte(c.text, 0) >= 0:
		return at(1, errors.New("it holds NUL bytes, as UTF-32 and unmarked UTF-16 do: save the file as UTF-8"))
	case phrase == "":
		return at(slices.IndexFunc(lines, controlCharacter.Match)+1, errors.New("invalid YAML: it holds a character that YAML does not allow"))
	case !unclosedError.MatchString(phrase):
		// The tree parser names the enclosing block, and kubectl's the very line. The
		// added "@" makes sure that it fails before it expands any unchecked alias.
		if !strings.Contains(phrase, "<document start>") {
			_, exact := kubeyaml.YAMLToJSON(slices.Concat(c.text, []byte("\n@")))
			exactLine, same := locate(exact)
			if same == phrase {
				line = exactLine
			}
		}
	}
	// An action on a line of its own is often noticed only on the next.
	for _, near := range []int{line, line - 1} {
		if near >= 1 && near <= len(lines) && templateAction.Match(lines[near-1]) {
			return at(near, errTemplate)
		}
	}
	end := min(line, len(lines))
	return at(line, fmt.Errorf("invalid YAML: %s%s", phrase, textfile.LikelyCause(bytes.Join(lines[max(0, end-3):end], []byte("\n")))))
}

func locate(err error) (line int, phrase string) {
	if err == nil {
		return 0, ""
	}
	m := locatedError.FindStringSubmatch(err.Error())
	if m == nil {
		return 0, ""
	}
	line, _ = strconv.Atoi(m[1]) // The pattern admits only digits.
	if parserError.MatchString(m[2]) {
		line++
	}
	return line, m[2]
}

// conversionError stands in for err, whose text may quote the value.
func conversionError(err error) error {
	if strings.Contains(err.Error(), "excessive aliasing") {
		return fmt.Errorf("aliases expand %w that kubectl accepts", errLimit)
	}
	return errors.New("the document holds something that JSON cannot: " +
		"a key that is not text, .inf or .nan, or a value that does not fit its tag")
}
