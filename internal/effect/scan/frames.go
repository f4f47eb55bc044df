package scan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/sys/walk"
)

// A pattern is a frame's name without its number.
type pattern struct{ before, after string }

// A frame is a number, and how many digits it was written with.
type frame struct {
	number int64
	digits int
}

func (f frame) String() string { return fmt.Sprintf("%0*d", f.digits, f.number) }

// splitFrame finds the frame number in beauty.1001.exr, sim_12.bgeo.sc, DSC0042.jpg
// or cache.1001: the last number that ends at a dot. A version, as in rig_v012.ma, is none.
func splitFrame(name string) (pattern, frame, bool) {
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
			return pattern{name[:start], name[end:]}, frame{number, digits}, true
		}
	}
	return pattern{}, frame{}, false
}

// A sequence is the files of one folder that share a pattern.
type sequence struct {
	pattern
	first, last  frame
	count, bytes int64
}

func (s *sequence) add(f frame, size int64) {
	if s.count == 0 || f.number < s.first.number {
		s.first = f
	}
	if s.count == 0 || f.number > s.last.number {
		s.last = f
	}
	s.count++
	s.bytes = addBytes(s.bytes, size)
}

func (s *sequence) name() string {
	if s.count == 1 {
		return s.before + s.first.String() + s.after
	}
	return s.before + s.first.String() + "-" + s.last.String() + s.after
}

func (s *sequence) missing() int64 { return max(0, s.last.number-s.first.number+1-s.count) }

// sampledPatterns is how many sequences of one folder compete to be its sample.
const sampledPatterns = 8

// A sampler follows the first few sequences met in one folder.
type sampler struct {
	mu        sync.Mutex
	sequences []sequence
}

func (s *sampler) add(entries []walk.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range entries {
		p, f, ok := splitFrame(entries[i].Name)
		if !ok {
			continue
		}
		at := slices.IndexFunc(s.sequences, func(seq sequence) bool { return seq.pattern == p })
		if at < 0 && len(s.sequences) < sampledPatterns {
			at, s.sequences = len(s.sequences), append(s.sequences, sequence{pattern: p})
		}
		if at >= 0 {
			s.sequences[at].add(f, 0)
		}
	}
}

// longest is for when every batch has been added.
func (s *sampler) longest() (longest sequence) {
	for _, seq := range s.sequences {
		if seq.count > longest.count || (seq.count == longest.count && seq.before < longest.before) {
			longest = seq
		}
	}
	return longest
}
