package trash

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A bin has the access of the moment of removal. When a folder is closed later, a bin outside it is exposed until it is narrowed.

// lackingGates returns the gates of the folders that have been closed to someone who can still pass the part's own.
func (p *part) lackingGates() (lacking []access.List) {
	b, inBin := p.layout.(*bin)
	for stored, was := range p.content.folders {
		dir := p.absolute(stored)
		st, err := fsys.Lstat(dir)
		if err != nil || !inBin || !was.matches(st) {
			continue
		}
		acl := fsys.ACLOf(dir)
		sameACL := bytes.Equal(acl.POSIX, was.ACL.POSIX) && (!access.NamesAnyone(acl) || bytes.Equal(acl.NFS4, was.ACL.NFS4))
		if sameACL && st.Mode == was.Mode && st.GID == was.GID {
			continue
		}
		if gate := gateFor(access.Of(st, acl), p.uid); !slices.ContainsFunc(b.readGates(p), gate.Covers) {
			lacking = append(lacking, gate)
		}
	}
	return lacking
}

func (b *bin) gatePath(p *part, depth int) string {
	return p.store + "/" + ownerPrefix + p.ownerName() + "/" + b.way(depth)
}

// readGates returns who can pass each of the bin's gates.
func (b *bin) readGates(p *part) (gates []access.List) {
	for depth := range b.gates {
		st, _ := fsys.Lstat(b.gatePath(p, depth))
		people := access.Of(st, fsys.ACLOf(b.gatePath(p, depth)))
		gates = append(gates, people.Map(func(perm access.Perm) access.Perm { return perm & access.Search }).For(p.uid))
	}
	return gates
}

// IsExposed reports whether someone can read the operation in the store who has since been shut out of where it came from.
func (op *Operation) IsExposed() (exposed bool) {
	_ = op.parts[0].asOwnerIfSquashed(func() error {
		exposed = !op.Copy && slices.ContainsFunc(op.parts, func(p *part) bool { return len(p.lackingGates()) > 0 })
		return nil
	})
	return exposed
}

// NarrowExposed closes the exposed bins that the caller may change, and returns the stores that held any.
func NarrowExposed(ctx context.Context, scope store.Scope) (stores []string, problems []error) {
	search := Search{Scope: scope, OwnOnly: true}
	for op := range search.NewestFirst(ctx) {
		if op.ReadOnly() || !op.IsExposed() {
			continue
		}
		for _, p := range op.parts {
			if err := p.asOwner(p.narrow); err != nil {
				problems = append(problems, fmt.Errorf("cannot close %s: %s", text.Quote(p.path()), text.Cause(err)))
			} else if !slices.Contains(stores, p.store) {
				stores = append(stores, p.store)
			}
		}
	}
	return stores, problems
}

// narrow puts each lacking gate in the place of the bin's first. If that would let someone new in, the bin becomes private.
func (p *part) narrow() error {
	b, _ := p.layout.(*bin)
	for _, gate := range p.lackingGates() {
		if first := b.readGates(p)[0]; gate.Covers(first) {
			continue
		} else if !first.Covers(gate) {
			gate = access.List{}
		}
		fd, err := openPhysicalDir(b.gatePath(p, 0))
		if err != nil {
			return err
		}
		if err = unix.Fchmod(fd, 0o700); err == nil {
			err = gate.ApplyTo(fd, access.All)
		}
		if fsys.Close(fd); err != nil {
			return err
		}
	}
	return nil
}
