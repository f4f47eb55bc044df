// Package preview turns plans into what the prompt shows, and keeps that up to
// date while their targets are counted.
//
// Nothing here waits for the disk unless it takes a context: the first preview
// is there at once, whatever the size of the tree and whatever hangs. A figure
// that is not final says so.
package preview

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

const (
	// extrasGrace is how long after the count a preview still calls itself unfinished
	// for the sake of its extras. It is all that they can delay the plain form.
	extrasGrace = 200 * time.Millisecond
	// sharePatience is how long Final waits for the rest of the tree to be counted.
	sharePatience = time.Second
)

// Options hold what the plans do not say.
type Options struct {
	Caller       *account.Caller // whose files are "yours"
	Policy       *policy.Policy  // for its backups; may be nil
	Keep         time.Duration   // how long the command can be undone
	Irreversible string          // why it cannot be; shown in red
	Typed        []string        // the lines of "You typed"
	Notes        []string        // warnings, such as a spent budget
	// Headline and Word replace the ones that the plans would give.
	Headline, Word string
}

// Totals are the sums over everything at stake, so far.
type Totals struct {
	Files, Bytes, Dirs, Unreadable int64
	Done                           bool
}

// Live is a preview that fills in. It is safe for concurrent use.
type Live struct {
	options Options
	stakes  *stakes
	ctx     context.Context
	stop    context.CancelFunc

	lost, moved *scan.Scan
	counted     chan struct{} // closed when both have ended
	countedAt   time.Time

	// The extras are worked out only for a caller that shows the preview.
	startExtras sync.Once
	share       *later[share]
	people      *later[people]
	backups     backups

	mu     sync.Mutex
	opened map[string]*scan.Scan // by path, the folders that the person has looked into
}

// Start begins to count what the plans would take, and returns at once. What
// several operands or plans name is counted once.
func Start(ctx context.Context, plans []*effect.Plan, o Options) *Live {
	l := &Live{options: o, stakes: gather(plans), counted: make(chan struct{}), opened: map[string]*scan.Scan{}}
	l.ctx, l.stop = context.WithCancel(ctx)
	l.lost = scan.Start(l.ctx, l.stakes.lost, l.stakes.scanOptions())
	l.moved = scan.Start(l.ctx, l.stakes.moved, scan.Options{ListEntries: l.stakes.oneFolder(), Except: l.stakes.lostInMoved})
	go func() {
		<-l.lost.Ended()
		<-l.moved.Ended()
		l.countedAt = time.Now()
		close(l.counted)
	}()
	return l
}

// Stop ends all work. It does not wait for it, since a dead share may never answer.
func (l *Live) Stop() { l.stop() }

// Wait returns nil once Totals are final, or else the reason that they never will be.
func (l *Live) Wait(ctx context.Context) error {
	select {
	case <-l.counted:
	case <-l.ctx.Done():
	case <-ctx.Done():
	}
	if l.Totals().Done {
		return nil
	}
	return cmp.Or(ctx.Err(), l.ctx.Err())
}

// Totals returns the count so far.
func (l *Live) Totals() Totals {
	all := sum(l.lost.Summary(), l.moved.Summary())
	return Totals{all.Files, all.Bytes, all.Dirs - l.stakes.emptied, all.Unreadable.Count, all.Done}
}

func sum(a, b scan.Summary) scan.Summary {
	all := scan.Summary{Done: a.Done && b.Done}
	all.Add(a)
	all.Add(b)
	return all
}

// Preview returns what is known now. It never blocks.
func (l *Live) Preview() prompt.Preview {
	l.beginExtras()
	// Asked first, so that a preview that calls itself finished holds the final figures.
	extrasDone := closed(l.share.done) && closed(l.people.done) && closed(l.backups.done)
	finished := closed(l.counted) && (extrasDone || time.Since(l.countedAt) > extrasGrace)
	lost, moved := l.lost.Summary(), l.moved.Summary()
	all := sum(lost, moved)
	return prompt.Preview{
		Headline: cmp.Or(l.options.Headline, l.stakes.headline),
		Rules:    l.stakes.shownRules(),
		Facts:    l.facts(lost, moved, all),
		Rows:     l.rows(),
		Word:     cmp.Or(l.options.Word, l.stakes.word(all)),
		Counting: !finished,
	}
}

// Final returns the preview to print once: it waits for the count and the
// backups, and a moment longer for the share of the tree.
func (l *Live) Final(ctx context.Context) prompt.Preview {
	l.beginExtras()
	wait := func(ctx context.Context, done <-chan struct{}) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	wait(ctx, l.counted)
	brief, cancel := context.WithTimeout(ctx, sharePatience)
	defer cancel()
	wait(brief, l.share.done)
	wait(brief, l.people.done)
	wait(ctx, l.backups.done)
	return l.Preview()
}

func (l *Live) beginExtras() {
	l.startExtras.Do(func() {
		l.share = after(l.counted, l.measureShare)
		l.people = after(l.counted, l.namePeople)
		l.backups = l.startBackups()
	})
}

// A later is a value being worked out in the background.
type later[T any] struct {
	done  chan struct{}
	value T
}

func after[T any](start <-chan struct{}, work func() T) *later[T] {
	l := &later[T]{done: make(chan struct{})}
	go func() {
		<-start
		l.value = work()
		close(l.done)
	}()
	return l
}

// get returns the zero value until the work is done.
func (l *later[T]) get() (value T) {
	if closed(l.done) {
		return l.value
	}
	return value
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
