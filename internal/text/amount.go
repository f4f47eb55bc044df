package text

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const day = 24 * time.Hour

// Size formats a byte count in decimal units: "9.8 GB". It is not humanize.Bytes, which
// prints "1000 kB" in place of "1.0 MB", and rounds halves the other way.
func Size(bytes int64) string {
	const prefixes = "kMGTPE"
	if bytes < 1000 {
		return strconv.FormatInt(max(bytes, 0), 10) + " B"
	}
	amount, step := float64(bytes)/1000, 0
	for ; amount >= 999.5; step++ {
		amount /= 1000
	}
	decimals := 0
	if amount < 9.95 {
		decimals = 1
	}
	return strconv.FormatFloat(amount, 'f', decimals, 64) + " " + prefixes[step:step+1] + "B"
}

// Files formats a number of files with their size: "912 files, 9.4 GB".
func Files(n, bytes int64) string { return Plural(n, "file") + ", " + Size(bytes) }

// SizeUnit returns the bytes in a unit such as "GB", "g" or "GiB". No unit means bytes.
// The number before it is for CutNumber, because humanize reads "1,5 GB" as 15 GB.
func SizeUnit(unit string) (float64, bool) {
	if word := strings.ToLower(strings.TrimSpace(unit)); word == "byte" || word == "bytes" {
		return 1, true
	}
	bytes, err := humanize.ParseBytes("1 " + unit)
	return float64(bytes), err == nil
}

// Count formats a number with thousands separators: "104,212".
func Count(n int64) string { return humanize.Comma(n) }

// Plural counts a noun: "1 file", "3 files", "2 entries".
func Plural(n int64, noun string) string {
	irregular := ""
	if noun == "person" {
		irregular = "people"
	}
	return english.Plural(int(n), noun, irregular)
}

// Duration formats d in the largest unit that is exact or fits twice:
// "14 days", "1 hour", "90 minutes".
func Duration(d time.Duration) string {
	for _, name := range []string{"day", "hour", "minute"} {
		if unit := durationUnit(name); d == unit || d >= 2*unit {
			return Plural(int64(d/unit), name)
		}
	}
	return Plural(int64(max(d, 0)/time.Second), "second")
}

// ExactDuration formats d without rounding: "36 hours", "1m30s".
func ExactDuration(d time.Duration) string {
	for _, name := range []string{"day", "hour", "minute"} {
		if unit := durationUnit(name); d%unit == 0 {
			return Plural(int64(d/unit), name)
		}
	}
	return d.String()
}

// Ago says how long before now t was: "3 days ago".
func Ago(t, now time.Time) string {
	if d := now.Sub(t); d >= time.Minute {
		return Duration(d.Truncate(time.Minute)) + " ago"
	}
	return "just now"
}

// CutNumber splits "1,500.5 GB" into 1500.5 and "GB". A comma, an underscore or a space must be
// followed by three digits, so that the decimal comma of "1,5 GB" is not read as 15.
func CutNumber(s string) (n float64, rest string, ok bool) {
	end := leadingDigits(s)
	number, rest := s[:end], s[end:]
	mayHaveGroups := end > 0 && end <= 3 && number[0] != '0'
	for mayHaveGroups && strings.IndexAny(rest, ",_ ") == 0 && leadingDigits(rest[1:]) == 3 {
		number, rest = number+rest[1:4], rest[4:]
	}
	if strings.HasPrefix(rest, ".") {
		end = 1 + leadingDigits(rest[1:])
		number, rest = number+rest[:end], rest[end:]
	}
	n, err := strconv.ParseFloat(number, 64)
	return n, strings.TrimSpace(rest), err == nil
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }

func durationUnit(word string) time.Duration {
	switch word {
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "wk", "wks", "week", "weeks":
		return 7 * day
	case "mo", "month", "months":
		return 30 * day
	case "y", "yr", "yrs", "year", "years":
		return 365 * day
	}
	return 0
}

// ParseDuration reads "0", "hour", "2 weeks" and "1h30m".
func ParseDuration(s string) (time.Duration, bool) {
	s = strings.ToLower(strings.TrimSpace(s))
	if unit := durationUnit(s); s == "0" || unit != 0 && len(s) > 2 {
		return unit, true
	}
	var total float64
	for s != "" {
		n, rest, ok := CutNumber(s)
		s = strings.TrimLeftFunc(rest, unicode.IsLetter)
		unit := durationUnit(rest[:len(rest)-len(s)])
		total += n * float64(unit)
		if !ok || unit == 0 || total > float64(100*365*day) {
			return 0, false
		}
		s = strings.TrimSpace(strings.TrimPrefix(s, ", "))
	}
	return time.Duration(total), true
}
