package text

import (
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
