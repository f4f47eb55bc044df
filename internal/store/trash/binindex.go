package trash

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A binIndex is what a bin held when it was read, by operation. No line is decoded until its operation is wanted.
type binIndex struct {
	origin *origin
	// size is how much of the record has been read, or -1 if there is none.
	size int64
	// lines and privateLines come from the two records. held has the names of the files, without their prefix.
	lines, privateLines map[string][]byte
	held                map[string][]string
	// names are those beside the record.
	names map[string]bool
	// groups are from the tokens, once hasGroups is set.
	groups    []int
	hasGroups bool
}

// The state of an operation is in files beside the record, whose names are its id and one of these, or purgingSuffix.
const (
	notesSuffix   = ".notes" // lines that amend the record
	undoingSuffix = ".undoing"
	closedSuffix  = ".closed"
)

// chunkStart begins the line that says whose the next lines are. An empty line comes before it.
const chunkStart = `{"op":"`

// chunk returns lines as they are appended to a record that operations share.
func chunk(id string, lines []byte) []byte {
	return append([]byte("\n"+chunkStart+id+"\"}\n"), lines...)
}

// splitChunks returns the lines of each operation.
func splitChunks(data []byte) map[string][]byte {
	byID := map[string][]byte{}
	// The first line of a record is no operation's.
	for _, piece := range bytes.Split(data, []byte("\n"+chunkStart))[1:] {
		first, lines, _ := bytes.Cut(piece, []byte("\n"))
		id := strings.TrimSuffix(string(first), `"}`)
		// What follows an empty line belongs to a chunk whose start is damaged.
		lines, orphans, _ := bytes.Cut(lines, []byte("\n\n"))
		if validID(id) && len(lines) > 0 {
			byID[id] = joinLines(byID[id], lines)
		} else {
			adopt(byID, lines)
		}
		adopt(byID, orphans[bytes.IndexByte(orphans, '\n')+1:])
	}
	return byID
}

// adopt keeps the lines of a chunk whose start is damaged, if they begin with a header. Otherwise only its files tell of it.
func adopt(byID map[string][]byte, lines []byte) {
	var h Header
	if first, _, _ := bytes.Cut(lines, []byte("\n")); len(first) > 0 && json.Unmarshal(first, &h) == nil && validID(h.ID) {
		byID[h.ID] = joinLines(byID[h.ID], lines)
	}
}

func joinLines(earlier, later []byte) []byte {
	if len(earlier) == 0 {
		return slices.Clip(later)
	}
	return append(append(earlier, '\n'), later...)
}

// read brings the index up to date from a part that is open.
func (b *bin) read(p *part) error {
	index := binIndex{size: -1}
	if b.index != nil {
		index = *b.index
	}
	// The files come first: whatever a running command has put there, it has recorded before.
	var files []string
	names, err := fsys.FreshNames(p.dir)
	if err == nil && slices.Contains(names, filesName) {
		files, err = fsys.NamesAt(p.dir, filesName)
	}
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	index.names, index.held = map[string]bool{}, map[string][]string{}
	for _, name := range names {
		index.names[name] = true
	}
	for _, name := range files {
		if id, rest, ok := strings.Cut(name, "."); ok && validID(id) {
			index.held[id] = append(index.held[id], rest)
		}
	}
	if err := index.readRecords(p); err != nil {
		return err
	}
	b.index = &index
	return nil
}

func (x *binIndex) readRecords(p *part) error {
	if p.record == nil {
		x.size, x.lines = -1, nil
		return nil
	}
	st, err := fsys.Fstat(int(p.record.Fd()))
	if err != nil || st.Size == x.size {
		return err
	}
	data, err := readRecord(p.record, st.Size)
	if err != nil {
		return err
	}
	var header binHeader
	first, _, _ := bytes.Cut(data, []byte("\n"))
	if _ = json.Unmarshal(first, &header); header.Version > binVersion {
		return newerVersion(header.Version)
	}
	x.origin, x.size, x.lines = header.Origin, int64(len(data)), splitChunks(data)
	if !x.names[privateName] || p.isColleagues() {
		return nil
	}
	data, err = p.readBeside(privateName)
	x.privateLines = splitChunks(data)
	return err
}

func readRecord(f *os.File, size int64) ([]byte, error) {
	if size > maxRecordSize {
		return nil, fmt.Errorf("its record is larger than %d MiB", maxRecordSize>>20)
	}
	data := make([]byte, size)
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// readBeside returns the content of a file beside the record. A missing one is empty.
func (p *part) readBeside(name string) ([]byte, error) {
	f, st, err := fsys.OpenFileAt(p.dir, name, unix.O_RDONLY, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return readRecord(f, st.Size)
}

// has reports whether the bin has a part of the operation. A file that arrived just as the part was closed keeps it open.
func (x *binIndex) has(id string) bool {
	isOpen := x.lines[id] != nil && !x.names[id+closedSuffix]
	return isOpen || slices.ContainsFunc(x.held[id], func(name string) bool { return !strings.Contains(name, takenInfix) })
}

// ids returns the operations of which the bin has a part, in no order.
func (x *binIndex) ids() []string {
	ids := slices.Collect(maps.Keys(x.lines))
	for id := range x.held {
		if x.lines[id] == nil {
			ids = append(ids, id)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !x.has(id) })
}

// peekTime returns the time in the header that starts the lines, without decoding them, or else the latest that the id allows.
func peekTime(lines []byte, id string) time.Time {
	_, rest, _ := bytes.Cut(lines[:min(len(lines), 256)], []byte(`"time":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	if t, err := time.Parse(time.RFC3339Nano, string(value)); err == nil {
		return t
	}
	return idTime(id).Add(time.Second)
}

func (b *bin) load(p *part) (*record, []string, error) {
	x := b.index
	if !x.has(p.id) {
		return nil, nil, unix.ENOENT
	}
	lines := [][]byte{x.lines[p.id], x.privateLines[p.id]}
	if x.names[p.id+notesSuffix] {
		notes, err := p.readBeside(p.id + notesSuffix)
		if err != nil {
			return nil, nil, err
		}
		lines = append(lines, notes)
	}
	rec, err := parseRecord(bytes.NewReader(bytes.Join(lines, []byte("\n"))), b.prefix(p))
	if err != nil {
		return nil, nil, err
	}
	p.purging = x.names[p.id+purgingSuffix]
	rec.origin, rec.touched, rec.undoing = x.origin, idTime(p.id), x.names[p.id+undoingSuffix]
	return rec, x.held[p.id], nil
}

func (b *bin) shownGroups(p *part) (_ []int, err error) {
	x := b.index
	if !x.hasGroups {
		x.groups, err = p.readTokens()
		x.hasGroups = err == nil
	}
	return x.groups, err
}
