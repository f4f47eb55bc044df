package audit

import (
	"cmp"
	"container/heap"
	"errors"
	"iter"
	"math"
	"slices"
	"time"
)

// An event is dated when its command starts and appended when that ends, so no file is in order, and a
// prompt left open makes the difference as long as it likes. To sort exactly without holding every
// event, a reader first notes which times lie in which spans of the files, then reads each span
// when its turn has come. It holds only the spans that overlap in time.

// spanSize is about the most that a span covers.
const spanSize = 8 << 10

// A period is the first and the last of some times, in microseconds since 1970.
type period struct{ first, last int64 }

func instant(t time.Time) period { return period{t.UnixMicro(), t.UnixMicro()} }

func (p period) with(o period) period { return period{min(p.first, o.first), max(p.last, o.last)} }

func (p period) overlaps(o period) bool { return p.first <= o.last && o.first <= p.last }

// never is the period of no times at all.
var never = period{first: math.MaxInt64, last: math.MinInt64}

// A span is a run of lines in a file, with the times of those that matter.
type span struct {
	period
	file  *source
	start int64
	size  int32
}

type spanIndex []span

// add notes a line.
func (x *spanIndex) add(f *source, s *entry) {
	if n := len(*x); n > 0 {
		last := &(*x)[n-1]
		follows := last.file == f && s.start >= last.start+int64(last.size)
		if follows && s.end-last.start <= spanSize {
			last.period, last.size = last.with(instant(s.Time)), int32(s.end-last.start)
			return
		}
	}
	*x = append(*x, span{instant(s.Time), f, s.start, int32(s.end - s.start)})
}

// An order is a direction in time.
type order int

const (
	oldestFirst order = 1
	newestFirst order = -1
)

// due returns when a period's turn comes, as a number that rises in this order.
func (o order) due(p period) int64 {
	if o == oldestFirst {
		return p.first
	}
	return -p.last
}

// merge yields the entries of the spans, in groups of the same time. It reorders the spans.
func (r *reader) merge(spans spanIndex, o order, filter lineFilter) iter.Seq[[]*entry] {
	return func(yield func([]*entry) bool) {
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(o.due(a.period), o.due(b.period)) })
		waiting := queue{order: o}
		failed := map[*source]bool{}
		for _, next := range spans {
			if !waiting.release(o.due(next.period), yield) {
				return
			}
			clear(r.junk) // the span has been within the limit once
			err := r.scan(next.file, next.start, next.start+int64(next.size), filter, func(s *entry) {
				// The turn of a line that was not added to this span may have passed.
				if next.overlaps(instant(s.Time)) {
					waiting.add(s)
				}
			})
			if endsFile(err) && !failed[next.file] {
				failed[next.file] = true
				r.skip(next.file.path(), err)
			}
		}
		waiting.release(never.first, yield)
	}
}

// endsFile reports whether an error of scan means more than that some lines were bad.
func endsFile(err error) bool {
	_, someLines := errors.AsType[badLinesError](err)
	return err != nil && !someLines
}

// A queue holds entries until nothing that is still unread can come before them.
type queue struct {
	order   order
	entries []*entry
	group   []*entry
}

// add moves s into the queue, so that its lists are not reused for the next line.
func (q *queue) add(s *entry) {
	heap.Push(q, new(*s))
	*s = entry{}
}

// release yields the entries that are due before limit, in groups of the same time that are in their stored
// order. A group is valid only during the call. It returns false once yield has.
func (q *queue) release(limit int64, yield func([]*entry) bool) bool {
	for q.Len() > 0 && q.order.due(instant(q.entries[0].Time)) < limit {
		at := q.entries[0].Time
		q.group = q.group[:0]
		for q.Len() > 0 && q.entries[0].Time.Equal(at) {
			q.group = append(q.group, heap.Pop(q).(*entry))
		}
		if !yield(q.group) {
			return false
		}
	}
	return true
}

func (q *queue) Len() int      { return len(q.entries) }
func (q *queue) Swap(i, j int) { q.entries[i], q.entries[j] = q.entries[j], q.entries[i] }
func (q *queue) Push(s any)    { q.entries = append(q.entries, s.(*entry)) }

func (q *queue) Less(i, j int) bool {
	a, b := q.entries[i], q.entries[j]
	if !a.Time.Equal(b.Time) {
		return a.Time.Before(b.Time) == (q.order == oldestFirst)
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.start, b.start)) < 0
}

func (q *queue) Pop() any {
	last := len(q.entries) - 1
	s := q.entries[last]
	q.entries[last], q.entries = nil, q.entries[:last]
	return s
}
