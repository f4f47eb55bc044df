package text

import (
	"cmp"
	"strings"

	"github.com/hbollon/go-edlib"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text of a file saved as UTF-8, with or without a byte-order mark, or as
// UTF-16 with one. Bytes that are not UTF-8 are kept as they are, since a file name may hold them.
// Half a UTF-16 character becomes U+FFFD.
func Decode(file []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // these decoders reject nothing
	return string(decoded)
}

// IsUTF8Locale reports whether the locale that these variables select encodes text as UTF-8.
func IsUTF8Locale(getenv func(string) string) bool {
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}

// EditDistance counts the typing slips between two words: a character added, dropped or
// changed, or two neighbours swapped.
func EditDistance(a, b string) int { return edlib.OSADamerauLevenshteinDistance(a, b) }
