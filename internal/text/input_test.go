package text_test

import (
	"testing"

	"github.com/rmguard/rmguard/internal/text"
)

func TestDecode(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 "",
		"\xff":                             "\xff",
		"é":                                "é",
		"\ufeff":                           "",
		"\ufeffé":                          "é",
		"caf\xe9":                          "caf\xe9",
		"\ufeffcaf\xe9":                    "caf\xe9",
		"\xff\xfe":                         "",
		"\xff\xfe\xe9\x00\x3d\xd8\x00\xde": "é😀",
		"\xfe\xff\x00\xe9\xd8\x3d\xde\x00": "é😀",
		"\xff\xfea\x00\n":                  "a\ufffd",
	} {
		if got := text.Decode([]byte(file)); got != want {
			t.Errorf("Decode(%q) = %q, want %q", file, got, want)
		}
	}
}

func TestEditDistance(t *testing.T) {
	for typed, want := range map[string]int{"keep": 0, "kep": 1, "keeps": 1, "kéep": 1, "ekep": 1, "kepe": 1, "ekpe": 2, "": 4} {
		if got := text.EditDistance(typed, "keep"); got != want {
			t.Errorf("EditDistance(%q, keep) = %d, want %d", typed, got, want)
		}
	}
}
