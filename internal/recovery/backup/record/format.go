package record

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
)

const (
	version   = 1
	keySize   = 8
	maxHeader = 1 << 20
	// MaxRemembered bounds Damaged and Waiting, so that a header stays under maxHeader.
	MaxRemembered = 10_000
	// maxLoaded bounds the memory that a record can cost a preview: 400 MB.
	maxLoaded = 50_000_000
)

var errDamaged = errors.New("it is damaged")

// encode writes a line of JSON, then the keys in order.
func encode(w io.Writer, r Record, keys []Key) error {
	slices.Sort(keys)
	r.Version, r.Covered = version, int64(len(keys))
	out := bufio.NewWriter(w)
	if err := json.NewEncoder(out).Encode(r); err != nil {
		return err
	}
	for _, k := range keys {
		// The writer keeps its first error for Flush.
		_, _ = out.Write(binary.BigEndian.AppendUint64(out.AvailableBuffer(), uint64(k)))
	}
	return out.Flush()
}

// decode reads a record's header, and returns the part of the file that holds its keys.
func decode(f io.ReaderAt, size int64) (*Record, *io.SectionReader, error) {
	line, err := bufio.NewReader(io.NewSectionReader(f, 0, maxHeader)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	// A newer version may give the other fields other types.
	var head struct{ Version int }
	if err != nil || json.Unmarshal(line, &head) != nil {
		return nil, nil, errDamaged
	}
	if head.Version > version {
		return nil, nil, fmt.Errorf("it has format version %d, from a newer rmguard; upgrade this one", head.Version)
	}
	r, rest := new(Record), size-int64(len(line))
	if json.Unmarshal(line, r) != nil || r.Version != version || rest%keySize != 0 || rest/keySize != r.Covered {
		return nil, nil, errDamaged
	}
	return r, io.NewSectionReader(f, int64(len(line)), rest), nil
}

// readKeys returns, in order, the keys that the paths rels and all beneath them can have.
func readKeys(section *io.SectionReader, rels []string) ([]Key, error) {
	var failure error
	find := func(from func(Key) bool) int64 {
		return int64(sort.Search(int(section.Size()/keySize), func(i int) bool {
			var b [keySize]byte
			if _, err := section.ReadAt(b[:], int64(i)*keySize); err != nil {
				failure = err
			}
			return from(Key(binary.BigEndian.Uint64(b[:])))
		}))
	}
	var keys []Key
	for _, s := range spans(rels) {
		start := find(func(k Key) bool { return k >= s.first })
		count := max(0, find(func(k Key) bool { return k > s.last })-start)
		if int64(len(keys))+count > maxLoaded {
			return nil, errors.New("it lists too many files to load")
		}
		keys = slices.Grow(keys, int(count))
		in := bufio.NewReaderSize(io.NewSectionReader(section, start*keySize, count*keySize), 64<<10)
		var b [keySize]byte
		for range count {
			if _, err := io.ReadFull(in, b[:]); err != nil {
				return nil, err
			}
			keys = append(keys, Key(binary.BigEndian.Uint64(b[:])))
		}
	}
	if failure == nil && !slices.IsSorted(keys) {
		failure = errDamaged
	}
	return keys, failure
}

// spans returns the spans of rels in order and without overlap.
func spans(rels []string) []span {
	// Each span costs two searches on a share. Past this many, one long read is quicker.
	const most = 64
	all := make([]span, len(rels))
	for i, rel := range rels {
		all[i] = spanOf(rel)
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) })
	var apart []span
	for _, s := range all {
		if len(apart) == 0 || s.first > apart[len(apart)-1].last {
			apart = append(apart, s)
		}
	}
	if len(apart) > most {
		return []span{{apart[0].first, apart[len(apart)-1].last}}
	}
	return apart
}
