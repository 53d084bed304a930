// Package textfile reads text in the encodings that editors and shells save,
// and saves the state that lasts between processes.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// ToUTF8 returns data as UTF-8 without a byte order mark. It takes UTF-8, and
// UTF-16 as PowerShell writes it. Anything else is refused with its line, since
// guessing a code page would change values silently.
func ToUTF8(data []byte) ([]byte, error) {
	var err error
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return nil, errors.New("the text is UTF-32: save it as UTF-8")
	case bytes.HasPrefix(data, []byte("\xff\xfe")), len(data) > 1 && data[0] != 0 && data[1] == 0:
		data, err = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte("\xfe\xff")), len(data) > 1 && data[0] == 0 && data[1] != 0:
		data, err = fromUTF16(data, binary.BigEndian)
	}
	if err != nil {
		return nil, err
	}
	data = bytes.TrimLeft(data, "\uFEFF")
	for at := 0; at < len(data); {
		c, size := utf8.DecodeRune(data[at:])
		if c == 0 || c == utf8.RuneError && size == 1 {
			return nil, &EncodingError{lineAfter(data[:at])}
		}
		at += size
	}
	return data, nil
}

// EncodingError points at the first line that is not text.
type EncodingError struct{ Line int }

func (e *EncodingError) Error() string {
	return fmt.Sprintf("line %d is neither UTF-8 nor UTF-16 text: save the file as UTF-8", e.Line)
}

func lineAfter(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	text := make([]byte, 0, len(data)/2)
	for ; len(data) >= 2; data = data[2:] {
		c := rune(order.Uint16(data))
		if utf16.IsSurrogate(c) {
			if len(data) < 4 {
				break
			}
			if c = utf16.DecodeRune(c, rune(order.Uint16(data[2:]))); c == utf8.RuneError {
				break
			}
			data = data[2:]
		}
		text = utf8.AppendRune(text, c)
	}
	if len(data) > 0 {
		return nil, &EncodingError{lineAfter(text)}
	}
	return text, nil
}
