package audit

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
)

// bytesRead returns how much the process has read so far.
func bytesRead(t *testing.T) (n int64) {
	data, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("this system does not count reads")
	}
	_, err = fmt.Sscanf(string(data), "rchar: %d", &n)
	testenv.Must(t, err)
	return n
}

func recentIDs(q RecentQuery, most int) (ids []string) {
	for e := range Recent(account.Self(), q) {
		if ids = append(ids, e.ID); len(ids) == most {
			break
		}
	}
	return ids
}

func TestRecentReadsOnlyTheEnd(t *testing.T) {
	w := newTree(t)
	start := time.Date(2026, 3, 14, 0, 0, 0, 0, time.UTC)
	e := w.removal("", "a")
	var data []byte
	for i := range 20_000 {
		e.ID, e.Time = fmt.Sprint(i), start.Add(time.Duration(i)*time.Microsecond)
		record, err := encode(e)
		testenv.Must(t, err)
		data = append(data, record...)
	}
	testenv.Must(t, os.MkdirAll(w.store+"/log", 0o755))
	testenv.Must(t, os.WriteFile(w.store+"/log/"+fileStem(e)+".jsonl", data, 0o644))
	stores := []string{w.store}
	for _, c := range []struct {
		q           RecentQuery
		most, found int
	}{
		{RecentQuery{Stores: stores}, 3, 3},
		{RecentQuery{Stores: stores, Since: e.Time.Add(-time.Microsecond)}, 0, 2},
		{RecentQuery{Stores: stores, Shallow: true, Mentions: "19999"}, 0, 1},
		{RecentQuery{Stores: stores, Accounts: []uint32{61001}}, 0, 0},
	} {
		before := bytesRead(t)
		ids := recentIDs(c.q, c.most)
		if read := bytesRead(t) - before; read > int64(len(data))/10 || !slices.Equal(ids, []string{"19999", "19998", "19997"}[:c.found]) {
			t.Errorf("%+v found %q in %d of %d bytes", c.q, ids, read, len(data))
		}
	}
}

func TestRecentPassesLongLinesAndHugeFiles(t *testing.T) {
	w := newTree(t)
	t.Setenv("HOME", "")
	long := w.removal("long", "a")
	long.Reason = strings.Repeat("x", 3*readSize)
	w.log(long, w.removal("short", "a"))
	testenv.Must(t, os.WriteFile(w.store+"/log/huge.jsonl", nil, 0o644))
	testenv.Must(t, os.Truncate(w.store+"/log/huge.jsonl", 1<<40))
	if ids := recentIDs(RecentQuery{Stores: []string{w.store}}, 0); !slices.Equal(ids, []string{"short", "long"}) {
		t.Errorf("got %q", ids)
	}
}

func TestAnIDBoundsItsEvents(t *testing.T) {
	if got := EarliestFor("260314-091502-k7m2xq"); !got.Equal(time.Date(2026, 3, 13, 9, 15, 2, 0, time.UTC)) {
		t.Errorf("got %v", got)
	}
	if got := EarliestFor("k7m2xq"); !got.IsZero() {
		t.Errorf("got %v", got)
	}
}
