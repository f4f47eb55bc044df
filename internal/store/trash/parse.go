package trash

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

var (
	errNoRecord    = errors.New("its record is missing")
	errDamagedItem = errors.New("its line in the record is damaged")
)

// A record is what a part says. Its Header is zero if the first line cannot be read.
type record struct {
	Header
	origin  *origin
	items   []*Item
	peers   []string
	folders map[string]folderAccess // by path, as stored
	// ending is the note that the command left when it ended, if it did.
	ending          *note
	undoing, closed bool
	// lost counts the items whose lines cannot be read.
	lost int
	// leftovers holds the names of what an interrupted purge has left among the files.
	leftovers []string
}

// read opens the part and reads its record. It reports false for a part that is gone.
// With lock it keeps other commands off the part. The caller closes the part in any case.
func (p *part) read(lock bool) (found bool, err error) {
	err = p.retryAsOwner(func() error {
		p.close()
		if err := p.open(lock); err != nil {
			return err
		}
		if lock {
			if err := p.lock(); err != nil {
				return err
			}
			// Whoever held the lock may have finished the part off.
			fsys.RefreshAt(p.owner, ".")
			if _, err := fsys.LstatAt(p.owner, p.name); err != nil {
				return err
			}
		}
		return p.readContent()
	})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE) {
		return false, nil
	}
	return err == nil, err
}

func (p *part) readContent() (err error) {
	var lines io.Reader = strings.NewReader("")
	if p.record != nil {
		lines = io.NewSectionReader(p.record, 0, maxRecordSize)
	}
	// The files come first: whatever a running command has put there, it has recorded before.
	var held []string
	if p.files >= 0 {
		if held, err = fsys.NamesAt(p.files, "."); err != nil {
			return err
		}
	}
	if p.content, err = parseRecord(lines); err != nil {
		return err
	}
	for _, it := range p.content.items {
		it.part, it.stored, it.Path = p, string(it.Path), text.Name(p.absolute(string(it.Path)))
		if it.To != "" {
			it.storedTo, it.To = string(it.To), text.Name(p.absolute(string(it.To)))
		}
	}
	p.addUnlistedFiles(held)
	return nil
}

// addUnlistedFiles makes an item for each held file whose line is lost, so that it is counted and can be fetched.
func (p *part) addUnlistedFiles(held []string) {
	known := map[string]bool{}
	for _, it := range p.content.items {
		known[strconv.Itoa(it.N)] = it.Holds() && !it.Settled
	}
	for _, name := range held {
		n, err := strconv.Atoi(name)
		if strings.HasSuffix(name, purgingSuffix) {
			p.content.leftovers = append(p.content.leftovers, name)
		}
		isItem := err == nil && n > 0 && name == strconv.Itoa(n)
		if !isItem || known[name] {
			continue
		}
		st, _ := fsys.LstatAt(p.files, name)
		size := effect.Count(context.Background(), p.path()+"/"+filesName+"/"+name, st)
		it := NewItem(Removed, fsys.Join(p.base(), "unnamed-"+name), st)
		it.N, it.Files, it.Bytes, it.part, it.pathError = n, size.Files, size.Bytes, p, errDamagedItem
		p.content.items, p.content.lost = append(p.content.items, it), max(0, p.content.lost-1)
	}
}

// parseRecord reads as much of a record as is sound. A later line for an item replaces the earlier one.
func parseRecord(r io.Reader) (*record, error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineSize)
	rec := &record{folders: map[string]folderAccess{}}
	if lines.Scan() {
		err := json.Unmarshal(lines.Bytes(), &rec.Header)
		if rec.Version > formatVersion {
			return nil, fmt.Errorf("its record has format version %d, and this rmguard reads version %d", rec.Version, formatVersion)
		}
		undated := rec.Time.IsZero() || rec.Expires.IsZero()
		if err != nil || rec.Version != formatVersion || undated {
			rec.Header = Header{}
		}
	}
	items := map[int]*Item{}
	for lines.Scan() {
		var line struct {
			Item
			note
		}
		switch err := json.Unmarshal(lines.Bytes(), &line); {
		case err != nil && isDamagedItem(lines.Bytes()):
			rec.lost++
		case err != nil:
		case line.N == 0 && line.Kind == "":
			rec.add(line.note)
		case line.isIntact():
			items[line.N] = &line.Item
		case line.isWellFormed() && line.Holds() && items[line.N] == nil:
			line.pathError, items[line.N] = errDamagedItem, &line.Item
		default:
			rec.lost++
		}
	}
	rec.items = slices.SortedFunc(maps.Values(items), byNumber)
	if rec.listsItems() {
		rec.lost = max(0, rec.ending.Items-len(rec.items))
	}
	return rec, lines.Err()
}

func byNumber(a, b *Item) int { return cmp.Compare(a.N, b.N) }

// isDamagedItem tells an item's damaged line from one that a crash has cut short, on whose strength nothing was done.
func isDamagedItem(line []byte) bool {
	cutShort := errors.Is(json.NewDecoder(bytes.NewReader(bytes.TrimRight(line, "\x00"))).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
	return !cutShort && (bytes.Contains(line, []byte(`"kind"`)) || bytes.Contains(line, []byte(`"parent"`)))
}

func (it *Item) isWellFormed() bool {
	switch it.Kind {
	case Removed, Overwritten, Folder:
		return it.N > 0 && it.Path != "" && it.To == ""
	case Moved, Copied, Exchanged:
		return it.N > 0 && it.Path != "" && it.To != ""
	}
	return false
}

func (it *Item) isIntact() bool {
	return it.isWellFormed() && (it.Sum == "" || it.Sum == it.checksum())
}

func (rec *record) add(n note) {
	switch {
	case n.Origin != nil:
		rec.origin = n.Origin
	case n.Peer != "":
		rec.peers = append(rec.peers, string(n.Peer))
	case n.Access != nil && n.Access.IsDir(): // a damaged mode would have an undo close the folder
		rec.folders[string(n.Folder)] = *n.Access
	case n.Event == eventFinished:
		rec.ending = &n
	}
	rec.undoing, rec.closed = rec.undoing || n.Event == eventUndoing, rec.closed || n.Event == eventClosed
}

// listsItems reports whether the command ended, and said how many items the part has.
func (rec *record) listsItems() bool { return rec.ending != nil && rec.ending.Items > 0 }
