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
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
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
	// Required, if not nil, are the only hits whose demands are due.
	Required []policy.Hit
	// Grant says how long the answer will hold, if that is for more than one command.
	Grant string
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
	counted     *future[time.Time] // when both ended

	// The extras are worked out only for a caller that shows the preview.
	startExtras sync.Once
	treeShare   *future[string]
	owners      *future[ownerNames]
	backups     backupCheck
	dangling    *future[string]

	mu     sync.Mutex
	opened map[string]*scan.Scan // by path, the folders that the person has looked into
}

// Start begins to count what the plans would take, and returns at once. What
// several operands or plans name is counted once.
func Start(ctx context.Context, plans []*effect.Plan, o Options) *Live {
	l := &Live{options: o, stakes: newStakes(plans), opened: map[string]*scan.Scan{}}
	l.ctx, l.stop = context.WithCancel(ctx)
	l.lost = scan.Start(l.ctx, l.stakes.lost, l.stakes.scanOptions())
	l.moved = scan.Start(l.ctx, l.stakes.moved, scan.Options{ListEntries: l.stakes.oneFolder(), Except: l.stakes.lostInMoved})
	l.counted = runAfter(time.Now, l.lost.Ended(), l.moved.Ended())
	return l
}

// StartFolder is Start for all that a folder holds, to which the person is about to open a job. hits are the rules that ask.
func StartFolder(ctx context.Context, folder string, hits []policy.Hit, o Options) *Live {
	st, _ := fsys.Lstat(folder)
	o.Headline = "The rest of this job could remove, move or overwrite anything in " + text.Word(folder)
	return Start(ctx, []*effect.Plan{{Effects: []effect.Effect{{Kind: effect.Remove, Path: folder, Stat: st, Hits: hits}}}}, o)
}

// Stop ends all work. It does not wait for it, since a dead share may never answer.
func (l *Live) Stop() { l.stop() }

// Wait returns nil once Totals are final, or else the reason that they never will be.
func (l *Live) Wait(ctx context.Context) error {
	select {
	case <-l.counted.done:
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
	extrasDone := l.treeShare.ready() && l.owners.ready() && l.backups.ready() && l.dangling.ready()
	finished := l.counted.ready() && (extrasDone || time.Since(l.counted.get()) > extrasGrace)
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
	l.counted.wait(ctx)
	brief, cancel := context.WithTimeout(ctx, sharePatience)
	defer cancel()
	l.treeShare.wait(brief)
	l.owners.wait(brief)
	l.dangling.wait(brief)
	l.backups.wait(ctx)
	return l.Preview()
}

func (l *Live) beginExtras() {
	l.startExtras.Do(func() {
		l.treeShare = runAfter(l.measureTreeShare, l.counted.done)
		l.owners = runAfter(l.lookUpOwners, l.counted.done)
		l.backups = l.startBackupCheck()
		l.dangling = runAfter(l.findDanglingLinks)
	})
}

// A future is a value being worked out in the background.
type future[T any] struct {
	done  chan struct{}
	value T
}

// runAfter does the work once all the channels are closed.
func runAfter[T any](work func() T, prerequisites ...<-chan struct{}) *future[T] {
	f := &future[T]{done: make(chan struct{})}
	go func() {
		for _, done := range prerequisites {
			<-done
		}
		f.value = work()
		close(f.done)
	}()
	return f
}

func (f *future[T]) ready() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// get returns the zero value until the work is done.
func (f *future[T]) get() (value T) {
	if f.ready() {
		return f.value
	}
	return value
}

func (f *future[T]) wait(ctx context.Context) {
	select {
	case <-f.done:
	case <-ctx.Done():
	}
}

// rows lists what would be lost, then what would only move.
func (l *Live) rows() []prompt.Row {
	lost, moved := "", ""
	if s := l.stakes; len(s.lost) > 0 && len(s.moved) > 0 {
		lost, moved = s.fate(), "moved"
	}
	return append(l.rowsOf(l.lost, lost), l.rowsOf(l.moved, moved)...)
}

// fate is what becomes of the files that are lost.
func (s *stakes) fate() string {
	if s.tool == "mv" {
		return "overwritten"
	}
	return "lost"
}

func (l *Live) rowsOf(s *scan.Scan, fate string) []prompt.Row {
	found := s.Rows()
	rows := make([]prompt.Row, len(found))
	for i, row := range found {
		rows[i] = prompt.Row{Name: row.Name, Files: row.Files, Bytes: row.Bytes, Note: note(row, fate)}
		switch row.Kind {
		case scan.Folder:
			rows[i].Name += "/"
			rows[i].Open = func() []prompt.Row { return l.rowsOf(l.open(row.Path), "") }
		case scan.Overflow:
			rows[i].Name = "(all the others)"
		}
	}
	return rows
}

func note(row scan.Row, fate string) string {
	var parts []string
	if fate != "" {
		parts = append(parts, fate)
	}
	if row.Kind == scan.Link {
		parts = append(parts, "a link")
	}
	if row.HasMount {
		parts = append(parts, "another mount")
	}
	if row.Unreadable {
		parts = append(parts, "not all readable")
	}
	if row.Missing > 0 {
		parts = append(parts, "skips "+text.Plural(row.Missing, "number"))
	}
	return cmp.Or(strings.Join(parts, ", "), row.Sample)
}

// open returns the scan of one folder's entries, and starts it the first time.
func (l *Live) open(path string) *scan.Scan {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened[path] == nil {
		folder := scan.Target{Path: path, Stat: fsys.Stat{Mode: unix.S_IFDIR}}
		l.opened[path] = scan.Start(l.ctx, []scan.Target{folder}, scan.Options{ListEntries: true, OneFileSystem: l.stakes.oneFileSystem})
	}
	return l.opened[path]
}
