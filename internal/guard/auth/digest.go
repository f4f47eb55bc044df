package auth

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
)

// partialSuffix ends the digest of someone who could not read everything. It differs from other people's.
const partialSuffix = "-partial"

// contentsDigest identifies the state of everything that a plan would take.
// Nobody can set a change time back, and moving a file to the trash and out again
// advances it, so a digest that has once changed never returns. That is what
// stops a replay from copies of the records.
func contentsDigest(ctx context.Context, p *plan.Plan) (string, error) {
	var state contents
	var roots []string
	for _, e := range p.Effects {
		// Making the store may have changed a target since it was planned.
		if st, err := fsys.Lstat(e.Path); err == nil && st.IsDir() {
			roots = append(roots, e.Path)
		} else {
			state.add(e.Path, st)
		}
	}
	err := walk.Walk(ctx, roots, walk.Visitor[struct{}]{
		Enter: func(d *walk.Dir[struct{}]) bool {
			if reserved.IsName(d.Name) {
				return false
			}
			state.add(d.Name, d.Stat)
			return true
		},
		Entries: func(_ *walk.Dir[struct{}], entries []walk.Entry) {
			for _, e := range entries {
				if !reserved.IsName(e.Name) {
					state.add(e.Name, e.Stat)
				}
			}
		},
		Error: func(*walk.Dir[struct{}], string, error) {
			state.mu.Lock()
			defer state.mu.Unlock()
			state.suffix = partialSuffix
		},
	})
	return fmt.Sprintf("%016x%016x%s", state.sum[0], state.sum[1], state.suffix), err
}

// contents adds up a hash of each file, so that the order of a parallel walk does not matter.
type contents struct {
	mu     sync.Mutex
	sum    [2]uint64
	suffix string
}

func (c *contents) add(name string, st fsys.Stat) {
	hash := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%d", name, st.Ino, st.Size, st.Ctime.UnixNano()))
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.sum {
		c.sum[i] += binary.LittleEndian.Uint64(hash[8*i:])
	}
}
