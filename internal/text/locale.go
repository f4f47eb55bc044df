package text

import (
	"cmp"
	"strings"
)

// IsUTF8Locale reports whether the locale that these variables select encodes text as UTF-8.
func IsUTF8Locale(getenv func(string) string) bool {
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}
