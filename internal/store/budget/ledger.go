package budget

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	version = 1
	// header starts every ledger.
	header = `{"version":`
	// maxLedger is as much of a ledger as is read.
	maxLedger = 16 << 20
)

// ledger is one copy of an account's count.
type ledger struct {
	ledgerHeader
	usage usage
	path  string
	file  *os.File
}

// ledgerHeader is a ledger's first line. Each line after it is an entry.
type ledgerHeader struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

type entry struct {
	slot
	amount
}

func (l *ledger) load() error {
	data, err := fsys.ReadFresh(l.file, maxLedger)
	if err == nil {
		l.ledgerHeader, l.usage, err = decode(data)
	}
	return l.wrap(err)
}

// save overwrites the file in place. That keeps its lock and needs no free block
// on a full disk, and old lines that a crash leaves at the end merge away.
func (l *ledger) save(t usage) error {
	data := encode(l.ledgerHeader, t)
	if _, err := l.file.WriteAt(data, 0); err != nil {
		return l.wrap(err)
	}
	if err := l.file.Truncate(int64(len(data))); err != nil {
		return l.wrap(err)
	}
	return l.wrap(flush(l.file))
}

func (l *ledger) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", text.Word(l.path), text.Cause(err))
}

// encode writes the oldest slots first, so that a full disk cuts off only the newest.
func encode(h ledgerHeader, t usage) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	_ = enc.Encode(h) // plain values into memory
	for _, s := range slices.SortedFunc(maps.Keys(t), func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.Until-a.Window, b.Until-b.Window), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Window, b.Window), cmp.Compare(a.Origin, b.Origin))
	}) {
		_ = enc.Encode(entry{s, t[s]})
	}
	return b.Bytes()
}

// decode reads what it can. A torn line loses only itself, and a ledger with no heading gets a new name.
func decode(data []byte) (ledgerHeader, usage, error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h ledgerHeader
	err := json.Unmarshal(first, &h)
	if h.Version > version {
		return h, nil, fmt.Errorf("format %d, written by a newer rmguard; upgrade this one", h.Version)
	}
	if err != nil || h.Version != version || h.ID == "" {
		h = ledgerHeader{version, strconv.FormatUint(rand.Uint64(), 36)}
	}
	t := usage{}
	for line := range bytes.Lines(rest) {
		var e entry
		if json.Unmarshal(line, &e) == nil && e.Window > 0 {
			t.raise(e.slot, e.amount)
		}
	}
	return h, t, nil
}
