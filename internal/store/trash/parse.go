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
	"time"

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
	// listed holds the names of the files, without their prefix, as they were when it was read.
	listed map[string]bool
	// touched stands in for the time of a part that has no header.
	touched time.Time
}

// read opens the part and reads its record. It reports false for a part that is gone.
// With lock it keeps other commands off the part. The caller closes the part in any case.
func (p *part) read(lock bool) (found bool, err error) {
	err = p.retryAsOwner(func() error {
		p.close()
		if err := p.layout.open(p, lock); err != nil {
			return err
		}
		if lock {
			if err := p.layout.lock(p); err != nil {
				return err
			}
		}
		return p.readContent()
	})
	if fsys.IsGone(err) {
		return false, nil
	}
	return err == nil, err
}

func (p *part) readContent() (err error) {
	var held []string
	if p.content, held, err = p.layout.load(p); err != nil {
		return err
	}
	for _, it := range p.content.items {
		it.part, it.stored, it.Path = p, string(it.Path), text.Name(p.absolute(string(it.Path)))
		if it.To != "" {
			it.storedTo, it.To = string(it.To), text.Name(p.absolute(string(it.To)))
		}
	}
	p.deductTaken(held)
	p.addUnlistedFiles(held)
	return nil
}

// addUnlistedFiles makes an item for each held file whose line is lost, so that it is counted and can be fetched.
func (p *part) addUnlistedFiles(held []string) {
	known := map[string]bool{}
	for _, it := range p.content.items {
		known[strconv.Itoa(it.N)] = it.Holds() && !it.Settled
	}
	p.content.listed = map[string]bool{}
	for _, name := range held {
		p.content.listed[name] = true
		n, err := strconv.Atoi(name)
		if strings.HasSuffix(name, purgingSuffix) {
			p.content.leftovers = append(p.content.leftovers, p.layout.prefix(p)+name)
		}
		isItem := err == nil && n > 0 && name == strconv.Itoa(n)
		if !isItem || known[name] {
			continue
		}
		st, _ := fsys.LstatAt(p.files, p.heldName(n))
		size := effect.Count(context.Background(), p.heldPath(n), st)
		it := NewItem(Removed, fsys.Join(p.base(), "unnamed-"+name), st)
		it.N, it.Files, it.Bytes, it.part, it.pathError = n, size.Files, size.Bytes, p, errDamagedItem
		p.content.items, p.content.lost = append(p.content.items, it), max(0, p.content.lost-1)
	}
}

// parseRecord reads as much of a record as is sound. A later line for an item replaces the earlier one.
func parseRecord(r io.Reader, prefix string) (*record, error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineSize)
	rec := &record{folders: map[string]folderAccess{}}
	items := map[int]*Item{}
	for first := true; lines.Scan(); first = false {
		if first {
			if err := rec.readHeader(lines.Bytes()); err != nil {
				return nil, err
			}
		}
		if first && rec.Version != 0 {
			continue
		}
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
		case line.isIntact(prefix):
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

// readHeader leaves the header zero if the line is damaged, or is none.
func (rec *record) readHeader(line []byte) error {
	err := json.Unmarshal(line, &rec.Header)
	if rec.Version > headerVersion {
		return newerVersion(rec.Version)
	}
	undated := rec.Time.IsZero() || rec.Expires.IsZero()
	if err != nil || rec.Version != headerVersion || undated {
		rec.Header = Header{}
	}
	return nil
}

func newerVersion(version int) error {
	return fmt.Errorf("its record has format version %d, which takes a newer rmguard", version)
}

// wasListed reports whether the item's file was in the trash when its part was read. That spares a call to an NFS server.
func (it *Item) wasListed() bool { return it.Holds() && it.part.content.listed[strconv.Itoa(it.N)] }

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

func (it *Item) isIntact(prefix string) bool {
	return it.isWellFormed() && (it.Sum == "" || it.Sum == it.checksum(prefix))
}

func (rec *record) add(n note) {
	switch {
	case n.Origin != nil:
		rec.origin = n.Origin
	case n.Header != nil && rec.Version != 0:
		rec.Cwd, rec.Argv = n.Header.Cwd, n.Header.Argv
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
