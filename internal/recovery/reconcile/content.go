package reconcile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	chunk = 128 << 10
	// sector is the least that a disk or a restore loses from the middle of a file.
	sector = 512
	// minZeroTail is the shortest run of zeros at the end of a file that is taken for damage.
	minZeroTail = 16
)

// buffers is one worker's scratch space.
type buffers [2][chunk]byte

// copyReader reads the copies of one path.
type copyReader struct {
	ctx   context.Context
	roots []string
	rel   string
	buf   *buffers
}

func (from copyReader) open(c *Copy) (io.ReadCloser, error) {
	return fsys.OpenContent(fsys.Join(from.roots[c.Tree-1], from.rel), c.Type == Link)
}

// digest reads r to its end, hands each piece to use, and returns the SHA-256 of it all.
func (from copyReader) digest(r io.Reader, use func(piece []byte) error) (string, error) {
	hash := sha256.New()
	for {
		piece, err := fsys.Fill(r, from.buf[0][:])
		if err == nil {
			err = errors.Join(from.ctx.Err(), use(piece))
		}
		if err != nil {
			return "", err
		}
		hash.Write(piece)
		if len(piece) < chunk {
			return hex.EncodeToString(hash.Sum(nil)), nil
		}
	}
}

// examine hashes c, and notes the flaws that show without another copy.
func (from copyReader) examine(c *Copy) {
	if c.Type == Folder {
		return
	}
	size, blank := int64(0), true
	content, err := from.open(c)
	if err == nil {
		defer content.Close()
		c.SHA256, err = from.digest(content, func(piece []byte) error {
			size, blank = size+int64(len(piece)), blank && isZero(piece)
			return nil
		})
	}
	if err != nil {
		c.Flaw, c.Error, c.maybeSound = Unreadable, text.Cause(err), !errors.Is(err, unix.EIO)
		return
	}
	c.Size = size
	if size == 0 {
		c.Flaw = Empty
	} else if blank {
		c.Flaw = Zeroed
	}
}

func isZero(b []byte) bool { return len(b) == 0 || b[0] == 0 && bytes.Equal(b[1:], b[:len(b)-1]) }

// loss is how one copy falls short of another.
type loss struct {
	flaw Flaw // empty if it does not
	// atLineEnd says that it is cut where an editor, too, would have left it.
	atLineEnd bool
}

// lossAgainst says whether, and how, part is whole with some of its bytes lost.
func (from copyReader) lossAgainst(part, whole *Copy) loss {
	a, err := from.open(part)
	if err != nil {
		return loss{}
	}
	defer a.Close()
	b, err := from.open(whole)
	if err != nil {
		return loss{}
	}
	defer b.Close()
	return lossOf(a, b, part.Size, from.buf)
}

// lossOf reads the size bytes of part against whole. They may differ only where
// part has a sector of zeros, or zeros up to its end, or has ended.
func lossOf(part, whole io.Reader, size int64, buf *buffers) loss {
	var found loss
	inTail, plain := false, true
	for offset := int64(0); ; offset += chunk {
		a, errA := fsys.Fill(part, buf[0][:])
		b, errB := fsys.Fill(whole, buf[1][:])
		if errA != nil || errB != nil || len(a) > len(b) {
			return loss{}
		}
		for start := 0; start < len(a); start += sector {
			x := a[start:min(start+sector, len(a))]
			same := commonPrefix(x, b[start:])
			switch {
			case inTail && !isZero(x), !isZero(x[same:]):
				return loss{}
			case same == len(x):
				continue
			case len(x) < sector || !isZero(x):
				if !inTail && size-offset-int64(start+len(bytes.TrimRight(x, "\x00"))) < minZeroTail && found.flaw == "" {
					return loss{}
				}
				inTail = true
			}
			found.flaw = PartlyZeroed
		}
		if len(a) > 0 {
			plain = plain && bytes.IndexByte(a, 0) < 0
			found.atLineEnd = plain && a[len(a)-1] == '\n'
		}
		// More zeros are padding, and no sign that the shorter copy lost anything.
		if !isZero(b[len(a):]) {
			found.flaw = Truncated
			return found
		}
		if len(b) < chunk {
			return found
		}
	}
}

func commonPrefix(a, b []byte) int {
	if bytes.HasPrefix(b, a) {
		return len(a)
	}
	i := 0
	for a[i] == b[i] {
		i++
	}
	return i
}
