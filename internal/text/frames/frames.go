// Package frames recognises the numbered files of a sequence by their names.
package frames

import (
	"fmt"
	"strconv"
	"strings"
)

// A Pattern is a frame's name without its number.
type Pattern struct{ Before, After string }

// A Frame is a number, and how many digits it was written with.
type Frame struct {
	Number int64
	digits int
}

func (f Frame) String() string { return fmt.Sprintf("%0*d", f.digits, f.Number) }

// Split finds the frame number in beauty.1001.exr, sim_12.bgeo.sc, DSC0042.jpg or cache.1001: the
// last number that ends at a dot. A version, as in rig_v012.ma, is none. The name may be a path.
func Split(name string) (Pattern, Frame, bool) {
	base := strings.LastIndexByte(name, '/') + 1
	for end := len(name); end > base; end = strings.LastIndexByte(name[:end], '.') {
		start := end
		for start > base && '0' <= name[start-1] && name[start-1] <= '9' {
			start--
		}
		digits, lead := end-start, byte('.')
		if start > base {
			lead = name[start-1]
		}
		switch {
		case digits == 0, digits > 9, lead == 'v', lead == 'V':
		case lead == '.', end < len(name) && (lead == '_' || digits >= 3):
			number, _ := strconv.ParseInt(name[start:end], 10, 64)
			return Pattern{name[:start], name[end:]}, Frame{number, digits}, true
		}
	}
	return Pattern{}, Frame{}, false
}

// A Sequence sums up the frames that share a pattern.
type Sequence struct {
	Pattern
	Count       int64
	first, last Frame
}

// Add counts one more frame.
func (s *Sequence) Add(f Frame) {
	if s.Count == 0 || f.Number < s.first.Number {
		s.first = f
	}
	if s.Count == 0 || f.Number > s.last.Number {
		s.last = f
	}
	s.Count++
}

// Range returns "1001-1240", or the number of the only frame.
func (s *Sequence) Range() string {
	if s.Count == 1 {
		return s.first.String()
	}
	return s.first.String() + "-" + s.last.String()
}

// Missing counts the numbers that are absent between the first and the last.
func (s *Sequence) Missing() int64 { return max(0, s.last.Number-s.first.Number+1-s.Count) }
