package yamlform

import (
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rmguard/rmguard/internal/text"
)

// suggest returns a hint for a word that is none of the given ones.
func suggest(typed string, words []string) string {
	if near := nearest(typed, words); near != "" {
		return `did you mean "` + near + `"?`
	}
	return "use " + english.WordSeries(words, "or")
}

// nearest returns the word that typed is most likely a slip for, or "".
func nearest(typed string, words []string) string {
	const longest = 40
	if len(typed) > longest {
		return ""
	}
	typed = strings.ToLower(typed)
	best, least := "", min(len(typed)/3+1, 3)+1
	for _, w := range words {
		d := text.EditDistance(typed, w)
		if len(typed) >= 3 && (strings.HasPrefix(typed, w) || strings.HasPrefix(w, typed)) {
			d = min(d, 2)
		}
		if d < least {
			best, least = w, d
		}
	}
	return best
}
