package policy

import (
	"math"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
)

func readCount(v yamlform.Value) int64 {
	s, ok := v.Text()
	n, rest, isNumber := text.CutNumber(strings.TrimSpace(s))
	// "1.000" is a thousand in much of the world.
	fraction := strings.Contains(strings.TrimSuffix(s, ".0"), ".")
	if ok && (!isNumber || rest != "" || fraction || n >= math.MaxInt64) {
		v.Fault(yamlform.Quote(s)+" is not a number of files", "write a whole number, such as 50 or 100000; leave the key out for no limit")
	}
	return int64(n)
}

func readSize(v yamlform.Value) int64 {
	s, ok := v.Text()
	n, unit, isNumber := text.CutNumber(strings.TrimSpace(s))
	scale, isUnit := text.SizeUnit(unit)
	switch n *= scale; {
	case !ok:
	case !isNumber || !isUnit || n >= math.MaxInt64:
		v.Fault(yamlform.Quote(s)+" is not a size", "write a number and a unit, such as 500 MB, 1.5 GB or 2 GiB")
	case unit == "" && n > 0 && n < 1e6:
		v.Warn(yamlform.Quote(s)+" has no unit, so it means bytes", "add one, such as MB or GB")
	}
	return int64(math.Round(n))
}

func readDuration(v yamlform.Value) (time.Duration, bool) {
	s, ok := v.Text()
	if !ok {
		return 0, false
	}
	d, ok := text.ParseDuration(s)
	if _, rest, isNumber := text.CutNumber(s); !ok && isNumber && rest == "" {
		v.Fault(yamlform.Quote(s)+" has no unit", "write "+s+"d for days, "+s+"h for hours or "+s+"min for minutes")
	} else if !ok {
		v.Fault(yamlform.Quote(s)+" is not a length of time", "write a number and a unit, such as 10m, 12h, 14d or 2 weeks, up to 100 years")
	}
	return d, ok
}

// readSpan reads a duration that cannot be zero.
func readSpan(v yamlform.Value) time.Duration {
	d, ok := readDuration(v)
	if ok && d < time.Second {
		v.Fault(yamlform.Quote(v.Key)+" must be at least a second", "write a length of time such as 10m or 24h")
	}
	return d
}

// readKeep doubts "6m", whose author may expect months and would get minutes.
func readKeep(v yamlform.Value) time.Duration {
	d, ok := readDuration(v)
	if !ok {
		return d
	}
	s, _ := v.Text()
	if _, unit, _ := text.CutNumber(s); strings.EqualFold(unit, "m") && d > 0 {
		number := strings.TrimRight(s, "mM ")
		v.Warn(yamlform.Quote(s)+" means minutes, not months", "write "+number+"min for minutes, or 30d for each month")
	}
	return d
}
