package text_test

import (
	"testing"

	"github.com/rmguard/rmguard/internal/text"
)

func TestEditDistance(t *testing.T) {
	for typed, want := range map[string]int{"keep": 0, "kep": 1, "keeps": 1, "kéep": 1, "ekep": 1, "kepe": 1, "ekpe": 2, "": 4} {
		if got := text.EditDistance(typed, "keep"); got != want {
			t.Errorf("EditDistance(%q, keep) = %d, want %d", typed, got, want)
		}
	}
}
