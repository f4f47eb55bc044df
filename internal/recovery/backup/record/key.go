package record

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"strings"
)

// Key stands for one state of one file. Its top two bytes depend only on the
// first two names of the path, so that the keys of one show or department are
// neighbours and a reader loads no others.
type Key uint64

// KeyOf returns the key of the file at rel, a path from the live folder. Times
// are in nanoseconds. The change time is part of it because nobody can set it:
// a file that was rewritten or replaced gets a new key whatever its other times say.
func KeyOf(rel string, ino uint64, size, mtime, ctime int64) Key {
	buf := make([]byte, 0, 256)
	// Another machine may see times in steps of 100 ns, and 32 bits of an inode number.
	for _, n := range [...]int64{int64(uint32(ino)), size, mtime / 1000, ctime / 1000} {
		buf = binary.BigEndian.AppendUint64(buf, uint64(n))
	}
	sum := sha256.Sum256(append(buf, rel...))
	return spanOf(rel).first | Key(binary.BigEndian.Uint64(sum[:])>>16)
}

// span is a range of keys, both ends included.
type span struct{ first, last Key }

// spanOf returns the keys that rel and all beneath it can have.
func spanOf(rel string) span {
	s := span{0, ^Key(0)}
	for shift := 56; shift >= 48 && rel != ""; shift -= 8 {
		var name string
		name, rel, _ = strings.Cut(rel, "/")
		s.first |= Key(crc32.ChecksumIEEE([]byte(name))&0xff) << shift
		s.last = s.first | (1<<shift - 1)
	}
	return s
}

// PathHash stands for a path from the live folder.
type PathHash string

// HashPath returns the hash of rel.
func HashPath(rel string) PathHash { return PathHash(Digest(rel)) }
