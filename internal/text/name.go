package text

import (
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Name is a string of any bytes that survives JSON. A byte that is not valid
// UTF-8 is written as a lone surrogate, \udc80 to \udcff, which is what Python's
// os.fsencode expects. Invisible characters are written as escapes.
type Name string

// Names converts a list of strings. The result is never nil, so it is never null in JSON.
func Names(list []string) []Name { return mapEach(list, func(s string) Name { return Name(s) }) }

// Strings is the reverse of Names.
func Strings(names []Name) []string { return mapEach(names, func(n Name) string { return string(n) }) }

func mapEach[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// MarshalJSON implements json.Marshaler.
func (n Name) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, len(n)+2), '"')
	for s := string(n); len(s) > 0; {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\udc%02x`, s[0])
		case r == '"' || r == '\\':
			out = append(out, '\\', s[0])
		case visible(r):
			out = append(out, s[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		s = s[size:]
	}
	return append(out, '"'), nil
}

// UnmarshalJSON implements json.Unmarshaler. It cuts the string at each escaped
// byte and leaves the pieces between to encoding/json.
func (n *Name) UnmarshalJSON(data []byte) error {
	if len(data) < 2 || data[0] != '"' {
		return json.Unmarshal(data, (*string)(n))
	}
	body := data[1 : len(data)-1]
	var out []byte
	start, escaped := 0, false
	flush := func(end int) error {
		piece := string(body[start:end])
		if escaped {
			if err := json.Unmarshal([]byte(`"`+piece+`"`), &piece); err != nil {
				return err
			}
		}
		out = append(out, piece...)
		return nil
	}
	for i := 0; i < len(body); i++ {
		if body[i] != '\\' {
			continue
		}
		switch unit := unitAt(body, i); {
		case utf16.DecodeRune(unit, unitAt(body, i+6)) != utf8.RuneError:
			escaped, i = true, i+11
		case unit >= 0xdc80 && unit <= 0xdcff:
			if err := flush(i); err != nil {
				return err
			}
			out = append(out, byte(unit))
			start, escaped, i = i+6, false, i+5
		default:
			escaped, i = true, i+1
		}
	}
	if err := flush(len(body)); err != nil {
		return err
	}
	*n = Name(out)
	return nil
}

// unitAt reads the \uXXXX escape at body[i], or returns 0.
func unitAt(body []byte, i int) rune {
	if i+6 > len(body) || body[i] != '\\' || body[i+1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(body[i+2:i+6]), 16, 16)
	return rune(unit)
}
