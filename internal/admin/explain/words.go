package explain

import (
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// People reads "user farm, group leads". It is empty for nobody.
func People(p policy.People) string {
	var parts []string
	for _, name := range slices.Sorted(slices.Values(p.Users)) {
		parts = append(parts, "user "+text.Word(name))
	}
	for _, name := range slices.Sorted(slices.Values(p.Groups)) {
		parts = append(parts, "group "+text.Word(name))
	}
	return strings.Join(parts, ", ")
}

// Budget reads "50 files and 5.0 GB in 10 minutes". It is empty for nil.
func Budget(b *policy.Budget) string {
	if b == nil {
		return ""
	}
	var limits []string
	if b.Files >= 0 {
		limits = append(limits, text.Plural(b.Files, "file"))
	}
	if b.Bytes >= 0 {
		limits = append(limits, text.Size(b.Bytes))
	}
	return strings.Join(limits, " and ") + " in " + Span(b.Per)
}

// Span is a duration in words, never rounded.
func Span(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}} {
		if d%unit.size == 0 {
			return text.Plural(int64(d/unit.size), unit.name)
		}
	}
	return d.String()
}
