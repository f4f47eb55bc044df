package audit

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/text"
)

// A randomLog is a history of several hosts, with every kind of copy and of awkward name.
type randomLog struct {
	tree
	rand  *rand.Rand
	state string
	times []time.Time
	files map[string][]byte
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// newRandomLog dates each event by up to one of the delays before it is appended.
func newRandomLog(t *testing.T, seed uint64, events, hosts int, delays ...time.Duration) *randomLog {
	l := &randomLog{tree: newTree(t), rand: rand.New(rand.NewPCG(seed, 0)), files: map[string][]byte{}}
	var err error
	l.state, err = account.Self().StatePath()
	testenv.Must(t, err)
	now := time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)
	for i := range events {
		now = now.Add(pick(l.rand, 0, time.Nanosecond, 300*time.Millisecond, time.Second, 3*time.Hour))
		e := l.event(i)
		e.Time, e.Host = now.Add(-pick(l.rand, delays...)), fmt.Sprint("node", l.rand.IntN(hosts))
		l.times = append(l.times, e.Time)
		l.addCopies(e)
	}
	for path, data := range l.files {
		mode := os.FileMode(0o644)
		if strings.Contains(path, ".private.") {
			mode = 0o600
		}
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testenv.Must(t, os.WriteFile(path, data, mode))
		if os.Getuid() == 0 && strings.HasSuffix(path, "node1.jsonl") {
			testenv.Must(t, os.Chown(path, credentials.Nobody, credentials.Nobody))
		}
	}
	return l
}

func (l *randomLog) name() string {
	parts := make([]string, 1+l.rand.IntN(3))
	for i := range parts {
		parts[i] = pick(l.rand, "a", "ab", "b", "move", "caf\xe9", "café", `q"\`, "new\nline", "\u202e", "<&>", "}]", "[{", `,"targets":[]`, "logged_in", `","time":"1999`)
	}
	return strings.Join(parts, "/")
}

func (l *randomLog) event(i int) Event {
	e := l.removal(fmt.Sprint("id", i), l.name(), l.name())
	switch l.rand.IntN(20) {
	case 0:
		e = l.move(e.ID, l.name(), l.name())
	case 1, 2:
		e.Outcome, e.Targets, e.Operation = Undone, nil, fmt.Sprint("id", l.rand.IntN(i+20))
	case 3:
		e.Outcome, e.Abnormal, e.Invoker = Refused, true, &Person{"supervisor", 61002}
	case 4:
		e.Reason = strings.Repeat("long ", l.rand.IntN(2*spanSize/5))
	}
	return e
}

func (l *randomLog) addCopies(e Event) {
	if l.rand.IntN(3) > 0 {
		l.add(l.state, ".private.jsonl", e)
	}
	e.LoggedIn = text.Name(l.store)
	switch l.rand.IntN(6) {
	case 0:
		l.add(l.store, ".private.jsonl", e)
		e = shortenToFolders(e)
	case 1:
		e = shortenToFolders(e)
	case 2:
		e.LoggedIn = "/mnt/.rmguard"
		e.Targets = replaceWithAncestors(e.Targets, func(n text.Name) text.Name { return text.Name(strings.Replace(string(n), l.dir, "/mnt", 1)) })
	}
	l.add(l.store, ".jsonl", e)
}

func (l *randomLog) add(store, suffix string, e Event) {
	record, err := encode(e)
	testenv.Must(l.t, err)
	switch l.rand.IntN(40) {
	case 0:
		record = record[:1+l.rand.IntN(len(record)-1)]
	case 1:
		record = bytes.ReplaceAll(record, []byte("/a"), []byte(`\/\u0061`))
	case 2:
		record = bytes.Replace(record, []byte(`,"time":`), []byte(`, "later": [1], "time": `), 1)
	case 3:
		elsewhere := e
		elsewhere.Time = e.Time.In(time.FixedZone("", -8*3600))
		record, _ = encode(elsewhere)
	}
	path := store + "/log/" + fileStem(e) + suffix
	l.files[path] = append(l.files[path], record...)
}

func (l *randomLog) query() Query {
	q := Query{Stores: []string{l.store}, User: pick(l.rand, "", "", "", "supervisor", "0", "65534"), Abnormal: l.rand.IntN(10) == 0}
	switch l.rand.IntN(4) {
	case 0:
		q.Guarded = func(path string) bool { return strings.HasPrefix(path, l.path("a")) }
	case 1, 2:
		q.Paths = []string{l.path(l.name()), l.path(l.name())}[:1+l.rand.IntN(2)]
	}
	if l.rand.IntN(2) == 0 {
		q.Since = pick(l.rand, l.times...).Add(pick[time.Duration](l.rand, -1, 0, 1)).In(time.FixedZone("", 5*3600))
	}
	q.Outcomes = pick(l.rand, nil, nil, []Outcome{Undone}, []Outcome{Done, Refused})
	return q
}

func wantEvents(t *testing.T, query any, got, want []Event) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("%+v: event %d is\n%+v, want\n%+v", query, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%+v: %d events, want %d", query, len(got), len(want))
	}
}

func TestReadAgreesWithANaiveReader(t *testing.T) {
	for seed, hosts := range []int{1, 2, 3, 5, maxOpenFiles} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			l := newRandomLog(t, uint64(seed), 1000, hosts, 0, 0, 0, time.Second, time.Hour, 200*time.Hour, -50*time.Hour)
			all, found := l.allEntries([]string{l.store, l.state}), 0
			for range 40 {
				q := l.query()
				got, _ := Read(t.Context(), account.Self(), q)
				wantEvents(t, q, got, naiveRead(all, l.state, q))
				found += len(got)
			}
			if found < len(l.times) {
				t.Fatalf("the queries found only %d events", found)
			}
		})
	}
}

func TestRecentAgreesWithANaiveReader(t *testing.T) {
	for seed := range 3 {
		l := newRandomLog(t, uint64(seed), 2000, 1+seed, 0, 0, time.Second, 5*time.Hour)
		all := l.allEntries([]string{l.store, l.state})
		for i := range 10 {
			q := RecentQuery{Stores: []string{l.store}, User: pick(l.rand, "", "", "supervisor")}
			if i > 0 {
				q.Since = pick(l.rand, l.times...)
			}
			want := naiveRead(all, l.state, Query{User: q.User, Since: q.Since})
			slices.Reverse(want)
			wantEvents(t, q, slices.Collect(Recent(account.Self(), q)), want)
		}
	}
}
