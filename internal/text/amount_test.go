package text_test

import (
	"math"
	"testing"

	"github.com/rmguard/rmguard/internal/text"
)

func TestAmountsAtTheirBoundaries(t *testing.T) {
	for _, c := range []struct {
		n           int64
		count, size string
	}{
		{math.MinInt64, "-9,223,372,036,854,775,808", "0 B"},
		{-1000, "-1,000", "0 B"},
		{-999, "-999", "0 B"},
		{0, "0", "0 B"},
		{999, "999", "999 B"},
		{1000, "1,000", "1.0 kB"},
		{1250, "1,250", "1.2 kB"},
		{9949, "9,949", "9.9 kB"},
		{9950, "9,950", "10 kB"},
		{10_500, "10,500", "10 kB"},
		{999_499, "999,499", "999 kB"},
		{999_500, "999,500", "1.0 MB"},
		{1e15 - 1, "999,999,999,999,999", "1.0 PB"},
		{math.MaxInt64, "9,223,372,036,854,775,807", "9.2 EB"},
	} {
		if count, size := text.Count(c.n), text.Size(c.n); count != c.count || size != c.size {
			t.Errorf("%d: got %q and %q, want %q and %q", c.n, count, size, c.count, c.size)
		}
	}
}

func TestPlural(t *testing.T) {
	for noun, want := range map[string]string{
		"file": "files", "more file": "more files", "entry": "entries", "day": "days",
		"person": "people", "process": "processes", "match": "matches",
	} {
		if got := text.Plural(0, noun) + ", " + text.Plural(1, noun) + ", " + text.Plural(1000, noun); got != "0 "+want+", 1 "+noun+", 1,000 "+want {
			t.Errorf("got %q", got)
		}
	}
}

func TestSizeUnit(t *testing.T) {
	const invalid = 0
	for unit, want := range map[string]float64{
		"": 1, "B": 1, "byte": 1, " Bytes ": 1, "k": 1e3, "KB": 1e3, "Ki": 1 << 10, "gib": 1 << 30, "EB": 1e18, "EiB": 1 << 60,
		"i": invalid, "ib": invalid, "bb": invalid, "ZB": invalid, "kbytes": invalid, "k b": invalid, "5": invalid, ",5 GB": invalid,
	} {
		if got, ok := text.SizeUnit(unit); got != want || ok != (want != invalid) {
			t.Errorf("SizeUnit(%q) = %v, %v; want %v", unit, got, ok, want)
		}
	}
}
